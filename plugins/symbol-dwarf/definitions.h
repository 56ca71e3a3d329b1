// From a linkage name to the address of its function or variable.
#pragma once

#include "base/hash.h"
#include "module_files.h"

// Starts as {0}.
struct definitions {
	unsigned search_count;
	VEC(struct definition) all;
	struct row_index index;
};

// A name that the module exports wins over local ones. False where only several local ones have it.
bool definitions_find(struct definitions *definitions, const struct module_files *files, const char *name,
                      uint64_t *rel_addr);
void definitions_deinit(struct definitions *definitions);
