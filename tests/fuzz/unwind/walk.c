// The input is 32-bit words for the registers and the stack, and then a file that is mapped at 0, below
// generated code. Walks from the addresses in several of the words.
#include "base/cursor.h"
#include "unit/unwind/host.h"
#include "unwind/rule.h"
#include "unwind/unwinder.h"

enum {
	WORD_COUNT = 128,
	FILE_END = 0x10000,
	STACK = 0x20000,
	CAPACITY = 40,
};

struct space {
	pc_address_space base;
	pc_mapping mappings[2];
};

static const pc_mapping *find_mapping(const pc_address_space *base, uint64_t abs_addr)
{
	return abs_addr < STACK ? &((const struct space *)base)->mappings[abs_addr >= FILE_END] : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor cursor = cursor_of((struct span){data, size});
	uint32_t arch = cursor_u32(&cursor), known = cursor_u32(&cursor);
	uint64_t words[WORD_COUNT];
	for (size_t i = 0; i < WORD_COUNT; i++)
		words[i] = cursor_u32(&cursor);
	struct span file = cursor_span(&cursor, cursor_left(&cursor));
	pc_module modules[] = {{.id = 1, .contents = file.data, .contents_size = file.size},
	                       {.kind = PC_MODULE_JIT, .id = 2}};
	struct space space = {{.find = find_mapping},
	                      {{0, FILE_END, 0, modules}, {FILE_END, STACK, 0, modules + 1}}};
	pc_memory stack = {STACK, sizeof words, (const uint8_t *)words};
	struct unwinder *unwinder = unwinder_create(&test_host);
	for (size_t i = 0; i < WORD_COUNT; i += 9) {
		pc_frame frames[CAPACITY] = {{i % 2, {words[i]}}};
		pc_walk walk = {.arch = arch,
		                .pc = words[i],
		                .known = known,
		                .memory = &stack,
		                .memory_count = 1,
		                .chain = words + i,
		                .chain_count = WORD_COUNT - i,
		                .frames = frames,
		                .frame_count = 1,
		                .frame_capacity = CAPACITY};
		memcpy(walk.registers, words, sizeof walk.registers);
		unwinder_walk(unwinder, &space.base, &walk);
		if (walk.frame_count > CAPACITY || walk.pc != frames[walk.frame_count - 1].abs_addr)
			abort();
	}
	unwinder_destroy(unwinder);
	return 0;
}
