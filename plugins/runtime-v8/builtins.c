// Builtins, the interpreter among them, are generated when V8 is built and lie amid its C++ functions. A
// stripped file has no symbol for them, but they are by far its longest stretch of code without unwind
// tables.
#include "v8.h"

#include <elf.h>

enum {
	MOST_SEGMENTS = 32,
	MOST_ROWS = 1 << 20,
	ROWS_AT_ONCE = 256,
	SMALLEST_BUILTINS = 512 << 10,
	INDEX_FORMAT = 0x3b031b01, // version 1, with 32-bit numbers
	INDEX_COUNT = 8,
	INDEX_ROWS = 12,
	ROW_SIZE = 8,
	ENTRY_CODE_SIZE = 12,
};

// The abs_addr of .eh_frame_hdr, or 0.
static uint64_t find_index(const pc_runtime_process *process)
{
	Elf64_Ehdr file;
	if (!process->read(process, process->module_start, &file, sizeof file))
		return 0;
	uint64_t first_addr = UINT64_MAX;
	for (uint64_t i = 0; i < file.e_phnum && i < MOST_SEGMENTS; i++) {
		Elf64_Phdr segment;
		if (!process->read(process, process->module_start + file.e_phoff + i * sizeof segment, &segment,
		                   sizeof segment))
			break;
		if (segment.p_type == PT_LOAD)
			first_addr = MIN(first_addr, segment.p_vaddr - segment.p_offset);
		if (segment.p_type == PT_GNU_EH_FRAME)
			return process->module_start + segment.p_vaddr - first_addr;
	}
	return 0;
}

// A row has the addresses of a function and of its entry in the tables, both counted from the index.
static uint64_t address_in(struct span rows, uint64_t offset, uint64_t index)
{
	return index + (uint64_t)(int32_t)field_of(rows, offset, 4);
}

// Looks at the rows between two that are far apart.
static void search_rows(struct v8 *v8, uint64_t index, uint64_t first, uint64_t count)
{
	const pc_runtime_process *process = v8->process;
	SCOPED(buffer) copy = {0};
	target_bytes(process, index + INDEX_ROWS + first * ROW_SIZE, count * ROW_SIZE, count * ROW_SIZE, &copy);
	struct span rows = buffer_span(&copy);
	for (uint64_t at = 0; at + 2 * ROW_SIZE <= rows.size; at += ROW_SIZE) {
		uint64_t start = address_in(rows, at, index), end = address_in(rows, at + ROW_SIZE, index);
		if (end - start < SMALLEST_BUILTINS)
			continue;
		start += target_number(process, address_in(rows, at + 4, index) + ENTRY_CODE_SIZE, 4);
		// Another stretch may be padding, for large pages.
		if (end > start && end - start > v8->builtins_size &&
		    target_word(process, start + (end - start) / 2)) {
			v8->builtins_start = start - process->module_start;
			v8->builtins_size = end - start;
		}
	}
}

bool builtins_find(struct v8 *v8)
{
	const pc_runtime_process *process = v8->process;
	uint64_t index = find_index(process), count = target_number(process, index + INDEX_COUNT, 4);
	if (target_number(process, index, 4) != INDEX_FORMAT || count > MOST_ROWS)
		return false;
	uint32_t previous = (uint32_t)target_number(process, index + INDEX_ROWS, 4);
	for (uint64_t row = 0; row + 1 < count; row += ROWS_AT_ONCE) {
		uint64_t last = MIN(row + ROWS_AT_ONCE, count - 1);
		uint32_t next = (uint32_t)target_number(process, index + INDEX_ROWS + last * ROW_SIZE, 4);
		if (next - previous >= SMALLEST_BUILTINS)
			search_rows(v8, index, row, last - row + 1);
		previous = next;
	}
	return v8->builtins_size >= SMALLEST_BUILTINS;
}

// V8 may map them a second time, close to the code that it generates. Node may move them to large pages.
bool builtins_hold(const struct v8 *v8, const pc_mapping *mapping, uint64_t pc)
{
	uint64_t base = mapping->module == v8->process->module ? mapping->start - mapping->rel_addr
	                                                       : v8->process->module_start;
	return pc - base - v8->builtins_start < v8->builtins_size;
}
