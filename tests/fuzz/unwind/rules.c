// The input is an ELF, Mach-O or PE file. Asks for the rules of addresses throughout its code.
#include "unit/unwind/host.h"
#include "unwind/image.h"

enum {
	ADDRESS_COUNT = 48
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	pc_module module = {.contents = data, .contents_size = size};
	SCOPED(image) image = {0};
	pc_error error;
	struct objfile_section text;
	if (!image_init(&image, &test_host, &module, &error) || !objfile_section(image.file, ".text", &text))
		return 0;
	uint64_t start = text.address - objfile_identity(image.file)->image_base;
	for (unsigned i = 0; i < ADDRESS_COUNT; i++) {
		uint64_t rel_addr = start + text.bytes.size * i / ADDRESS_COUNT;
		if (image.cpu->arch == PC_ARCH_ARM64)
			rel_addr -= rel_addr % 4;
		struct rule rule;
		image_rule(&image, (struct site){rel_addr, rel_addr - i % 2, i % 2, i % 3 == 0}, &rule);
		image_call_before(&image, rel_addr);
	}
	return 0;
}
