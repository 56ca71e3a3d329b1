// Functions as the linker saw them: symbols, stubs, and the bounds in the unwind tables.
#pragma once

#include "dwarf/range_index.h"
#include "module_files.h"
#include "objfile/symbols.h"
#include "unwind/cfi.h"

struct symbol_table {
	const struct module_files *files;
	struct cfi eh_frame, debug_frame;
	bool is_complete, has_read_stubs, has_read_debug_frame;
	bool has_sought_ada, is_ada_program;
	VEC(struct objfile_symbol) symbols;
	VEC(struct objfile_stub) stubs;
	struct range_index symbol_index, stub_index;
};

struct linked_function {
	const char *name; // as the linker spelled it; NULL if only the bounds are known
	uint64_t rel_addr, size;
	bool is_stub; // then `name` is that of its target
};

void symbol_table_init(struct symbol_table *table, const struct module_files *files);
void symbol_table_deinit(struct symbol_table *table);

// From the unwind tables, which stripping leaves alone.
bool symbol_table_find_bounds(struct symbol_table *table, uint64_t rel_addr, struct objfile_function *bounds);
bool symbol_table_find_stub(struct symbol_table *table, uint64_t rel_addr, struct linked_function *function);
// Of several names for one function, takes the one that its callers most likely wrote. `hint` is optional,
// and settles it for functions that the linker merged.
bool symbol_table_find(struct symbol_table *table, uint64_t rel_addr, const char *hint,
                       struct linked_function *function);
bool symbol_table_is_ada_program(struct symbol_table *table);
