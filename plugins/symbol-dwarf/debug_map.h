// The DWARF of a Mach-O file that has no dSYM, which is still in the object files that it was linked from.
#pragma once

#include "dwarf/dwarf.h"

struct debug_map;

// NULL for a file that has none. The file, host and module must outlive the result.
struct debug_map *debug_map_open(struct objfile *file, struct dwarf_search search);
// Takes NULL too.
void debug_map_close(struct debug_map *map);
// As dwarf_lookup, dwarf_problem and dwarf_check.
bool debug_map_lookup(struct debug_map *map, uint64_t address, struct dwarf_place *place);
const char *debug_map_problem(const struct debug_map *map);
void debug_map_check(struct debug_map *map);
