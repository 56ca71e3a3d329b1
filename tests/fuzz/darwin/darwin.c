// The input is a signed Mach-O file, and also a process's memory, with two of dyld's lists at its end.
#include "darwin/dyld_images.h"
#include "darwin/signature.h"

enum {
	LIST_SIZE = 200
};

static size_t read_memory(void *context, uint64_t abs_addr, void *bytes, size_t size)
{
	const struct span *memory = context;
	size = abs_addr < memory->size ? MIN(size, memory->size - abs_addr) : 0;
	copy_bytes(bytes, span_slice(*memory, abs_addr, size).data, size);
	return size;
}

static void check_event(pc_sink *sink, const pc_event *event)
{
	const pc_mapping_event *mapping = (const pc_mapping_event *)event;
	if (mapping->start >= mapping->end || (mapping->module && !strlen(mapping->module->path)))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span memory = {data, size};
	signature_refusal(memory);
	signature_grants(memory, DEBUGGER_ENTITLEMENT);
	SCOPED(dyld_images) images = {&(pc_sink){.emit = check_event}, 1, read_memory, &memory};
	dyld_images_update(&images, size - 2 * LIST_SIZE, 1);
	dyld_images_update(&images, size - LIST_SIZE, 2);
	return 0;
}
