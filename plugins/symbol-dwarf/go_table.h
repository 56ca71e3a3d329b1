// The table of functions, lines and inlined calls that Go's runtime uses for its own tracebacks, and that
// stripping therefore leaves alone. Reads those of Go 1.18 and later.
#pragma once

#include "dwarf/dwarf.h"

struct go_table;

// NULL for a file that has none. The file must outlive the result.
struct go_table *go_table_open(struct objfile *file);
// Takes NULL too.
void go_table_close(struct go_table *table);
// False if the inlined calls could not be found; functions that have any then come without a line.
bool go_table_is_complete(const struct go_table *table);
// As dwarf_lookup.
bool go_table_lookup(struct go_table *table, uint64_t address, struct dwarf_place *place);
