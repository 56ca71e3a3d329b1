// The input is a Go process's memory from address 0 on, and starts with its code.
#include "plugins/source-goroutines/layout.h"
#include <profcore/unwinder.h>

static bool read_input(void *input, uint64_t abs_addr, void *bytes, size_t length)
{
	struct span part = span_slice(*(struct span *)input, abs_addr, length);
	copy_bytes(bytes, part.data, part.size);
	return part.data;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span input = {data, size}, code = {data, MIN(size, 64)};
	SCOPED(references) candidates = {0};
	references_add(&candidates, PC_ARCH_X86_64, code, 0);
	references_add(&candidates, PC_ARCH_ARM64, code, 0);
	struct go_memory memory = {read_input, &input};
	struct go_layout layout;
	char reason[LONGEST_REASON + 1];
	if (go_layout_find(&layout, &memory, &candidates)) {
		if (layout.used_size > LARGEST_G)
			abort();
		go_layout_reason(&layout, &memory, data[size - 1], reason);
	}
	return 0;
}
