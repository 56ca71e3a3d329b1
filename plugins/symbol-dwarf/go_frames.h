// Functions, lines and inlined calls from Go's own table.
#pragma once

#include "base/vec.h"
#include "dwarf/dwarf.h"
#include "objfile/go_table.h"

// Starts as {0}, which covers nothing.
struct go_frames {
	struct go_table table;
	VEC(struct dwarf_frame) list;
};

// As dwarf_lookup. In a table without funcdata, code that was inlined comes as its function, without a line.
bool go_frames_lookup(struct go_frames *frames, uint64_t image_base, uint64_t rel_addr,
                      struct dwarf_place *place);
