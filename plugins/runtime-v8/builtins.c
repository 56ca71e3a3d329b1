// Builtins, the interpreter among them, are generated when V8 is built and lie amid its C++ functions. A stripped
// file has no symbol for them, but they are by far its longest stretch of code without unwind tables.
#include "v8.h"

#include <elf.h>

enum {
	MOST_SEGMENTS = 32,
	LARGEST_INDEX = 16 << 20,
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

bool builtins_find(struct v8 *v8)
{
	const pc_runtime_process *process = v8->process;
	uint64_t index = find_index(process), longest = 0;
	SCOPED(buffer) copy = {0};
	if (target_number(process, index, 4) != INDEX_FORMAT ||
	    !target_bytes(process, index + INDEX_ROWS, target_number(process, index + INDEX_COUNT, 4) * ROW_SIZE,
	                  LARGEST_INDEX, &copy))
		return false;
	struct span rows = buffer_span(&copy);
	for (uint64_t at = 0; at + 2 * ROW_SIZE <= rows.size; at += ROW_SIZE) {
		uint64_t start = address_in(rows, at, index), end = address_in(rows, at + ROW_SIZE, index);
		if (end - start < SMALLEST_BUILTINS)
			continue;
		start += target_number(process, address_in(rows, at + 4, index) + ENTRY_CODE_SIZE, 4);
		// Another stretch may be padding, for large pages.
		if (end > start && end - start > longest && target_word(process, start + (end - start) / 2)) {
			longest = end - start;
			v8->builtins_start = start - process->module_start;
			v8->builtins_end = end - process->module_start;
		}
	}
	return longest >= SMALLEST_BUILTINS;
}

// V8 may map them a second time, close to the code that it generates.
bool builtins_hold(const struct v8 *v8, const pc_mapping *mapping, uint64_t pc)
{
	uint64_t rel_addr = pc - mapping->start + mapping->rel_addr;
	return mapping->module == v8->process->module && rel_addr >= v8->builtins_start && rel_addr < v8->builtins_end;
}
