// Names a module's addresses from the best of what its files hold.
#pragma once

#include "base/hash.h"
#include "debug_map.h"
#include "go_frames.h"
#include "symbol_table.h"

struct resolver {
	struct module_files files;
	struct symbol_table symbols;
	// Each is NULL where the module has none.
	struct dwarf *dwarf;
	struct debug_map *debug_map;

	struct go_frames go;
	struct map readable_names; // by the address of the linker's name
	struct arena texts;
	struct buffer scratch;
	VEC(pc_symbol) answer;
};

static inline bool resolver_is_go(const struct resolver *resolver)
{
	return resolver->go.table.function_count > 0;
}

// Call it once `files` is filled in, with all else zero. The resolver must not move afterwards.
void resolver_init(struct resolver *resolver, const pc_host *host);
void resolver_deinit(struct resolver *resolver);

// The location's symbols last until the next call. False when nothing is known.
bool resolver_find(struct resolver *resolver, uint64_t rel_addr, pc_location *location);
// The first part of the debug information that was damaged or missing, or NULL.
const char *resolver_problem(const struct resolver *resolver);
