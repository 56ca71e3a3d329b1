// The variables that a piece of machine code may use. Some of the answers are wrong, as instructions are not
// fully decoded, so check what lies at each.
#pragma once

#include "base/vec.h"

struct references {
	uint64_t *items;
	size_t count, capacity;
};

// `abs_addr` is where the code starts, and `arch` is a pc_arch.
void references_add(struct references *references, uint32_t arch, struct span code, uint64_t abs_addr);
void references_deinit(struct references *references);
