// The table of functions that Go's runtime uses for its own tracebacks, and that stripping therefore leaves
// alone. Reads those of Go 1.18 and later.
#pragma once

#include "objfile/objfile.h"

// {0} covers nothing.
struct go_table {
	bool is_1_20; // or later
	bool big_endian;
	uint8_t instruction_size; // the unit of addresses
	uint64_t function_count;
	uint64_t text_start;                                       // rel_addr
	struct span names, unit_files, files, programs, functions; // each runs on to the end of the table
	struct span funcdata; // holds the trees of inlined calls; empty if it could not be found
};

struct go_function {
	uint64_t start, size; // rel_addr
	const char *name;
	uint32_t depth_program, file_program, line_program, inline_program;
	uint32_t unit, start_line;
	uint8_t flags;
	struct span inline_tree;
};

// {0} for a file that has none. The file must outlive the result.
struct go_table go_table_find(struct objfile *file);
bool go_table_function(const struct go_table *table, uint64_t rel_addr, struct go_function *function);
// What one of a function's programs gives at an offset in its code, or -1 where it says nothing.
int32_t go_table_value(const struct go_table *table, uint32_t program, uint64_t offset);
// NULL unless a name starts there.
const char *go_table_name(const struct go_table *table, uint32_t offset);
// A number in one of the table's spans, or 0 beyond it.
uint32_t go_table_u32(const struct go_table *table, struct span bytes, uint64_t offset);
