// Servers, runtimes and binary optimizers copy their own code to anonymous or huge pages at the same
// address. The file's other segments stay mapped beside it, which tells what file to compare it with.
#pragma once

#include "base/vec.h"
#include "linux/code_files.h"
#include "objfile/objfile.h"

// The private file mappings of the process last asked about. Starts as {0}.
struct neighbours {
	uint32_t pid;
	uint64_t read_ns;
	VEC(struct code_region) regions; // they own their paths
};

void neighbours_deinit(struct neighbours *neighbours);
// Sets the file mappings next below and above the region, or NULL where none is near. They last until the
// next call.
void neighbours_find(struct neighbours *neighbours, const struct code_region *region,
                     const struct code_region *found[2]);

// Whether the region holds just the code that `object` has there, where `neighbour` is a mapping of that
// object. If so, sets the rel_addr of the region's start.
bool moved_code_matches(const struct code_region *region, const struct code_region *neighbour,
                        const struct objfile *object, uint64_t *rel_addr);
