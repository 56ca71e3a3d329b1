#include "runtime/interpreter.h"

#include "base/text.h"

struct interpreter_code interpreter_code_find(const pc_runtime_process *process, const char *loop_function,
                                              const char *module_word)
{
	const char *name = process->module->name;
	struct interpreter_code code = {process, .is_whole_module = name && strstr(name, module_word)};
	AUTO_FREE char *rare_part = text_format("%s.cold", loop_function);
	code.loop.start = process->find_symbol(process, loop_function, &code.loop.size);
	code.rare_loop.start = process->find_symbol(process, rare_part, &code.rare_loop.size);
	return code;
}

static bool holds(struct code_range range, uint64_t abs_addr)
{
	return range.start && abs_addr - range.start < range.size;
}

uint32_t interpreter_code_role(const struct interpreter_code *code, uint64_t abs_addr)
{
	if (holds(code->loop, abs_addr) || holds(code->rare_loop, abs_addr))
		return PC_CODE_LOOP;
	const pc_runtime_process *process = code->process;
	const pc_mapping *mapping = code->is_whole_module ? process->find_mapping(process, abs_addr) : NULL;
	return mapping && mapping->module == process->module ? PC_CODE_INTERNAL : PC_CODE_FOREIGN;
}

struct extent extent_around(const uint64_t *offsets, size_t count)
{
	struct extent extent = {UINT64_MAX, 0};
	for (size_t i = 0; i < count; i++) {
		extent.start = MIN(extent.start, offsets[i] / 8 * 8);
		extent.end = MAX(extent.end, offsets[i] / 8 * 8 + 8);
	}
	return extent;
}

typedef bool read_fn(const pc_runtime_process *process, uint64_t abs_addr, void *bytes, size_t length);

static bool read_record(struct record *record, read_fn *read, const pc_runtime_process *process,
                        uint64_t abs_addr, struct extent extent)
{
	bool was_read = abs_addr && extent_size(extent) <= sizeof record->bytes &&
	                read(process, abs_addr + extent.start, record->bytes, (size_t)extent_size(extent));
	record->extent = was_read ? extent : (struct extent){0};
	return was_read;
}

bool record_read_sampled(struct record *record, const pc_runtime_process *process, uint64_t abs_addr,
                         struct extent extent)
{
	return read_record(record, process->read_sampled, process, abs_addr, extent);
}

bool record_read_now(struct record *record, const pc_runtime_process *process, uint64_t abs_addr,
                     struct extent extent)
{
	return read_record(record, process->read, process, abs_addr, extent);
}

bool record_is_current(const struct record *record, const pc_runtime_process *process, uint64_t abs_addr)
{
	struct record now;
	return record_read_now(&now, process, abs_addr, record->extent) &&
	       memcmp(now.bytes, record->bytes, record_span(record).size) == 0;
}

// The nearest comes first: further down is the thread's stack, which may hold copies.
int64_t find_thread_slot(const pc_runtime_process *process, uint64_t thread_pointer, slot_test_fn *test,
                         const void *context)
{
	enum {
		BLOCK_SIZE = 256,
		REACH = 8192
	};
	for (int64_t distance = 0; thread_pointer && distance < REACH; distance += BLOCK_SIZE) {
		const int64_t starts[] = {-distance - BLOCK_SIZE, distance};
		for (size_t side = 0; side < COUNT_OF(starts); side++) {
			uint64_t words[BLOCK_SIZE / 8];
			if (!process->read(process, thread_pointer + (uint64_t)starts[side], words, sizeof words))
				continue;
			for (size_t i = 0; i < COUNT_OF(words); i++) {
				size_t index = side ? i : COUNT_OF(words) - 1 - i;
				if (words[index] && words[index] % 8 == 0 && test(context, words[index]))
					return starts[side] + (int64_t)index * 8;
			}
		}
	}
	return 0;
}
