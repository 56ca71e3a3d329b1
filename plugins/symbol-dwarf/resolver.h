// Names a module's addresses from the best of what its files hold.
#pragma once

#include "base/hash.h"
#include "debug_map.h"
#include "go_table.h"
#include "symbol_table.h"

struct resolver {
	struct module_files files;
	struct symbol_table symbols;
	// Each is NULL where the module has none.
	struct dwarf *dwarf;
	struct debug_map *debug_map;
	struct go_table *go_table;

	struct map readable_names; // by the address of the linker's name
	struct arena texts;
	struct buffer scratch;
	VEC(pc_symbol) answer;
};

// Call it once `files` is filled in, with all else zero. The resolver must not move afterwards.
void resolver_init(struct resolver *resolver, const pc_host *host);
void resolver_deinit(struct resolver *resolver);

// The location's symbols last until the next call. False when nothing is known.
bool resolver_find(struct resolver *resolver, uint64_t rel_addr, pc_location *location);
// The first part of the debug information that was damaged or missing, or NULL.
const char *resolver_problem(const struct resolver *resolver);
