// Walks stacks with the rules of the modules that they pass through. These are pc_unwinder's functions.
#pragma once

#include <profcore/profcore.h>

struct walker;

struct walker *walker_create(const pc_host *host);
void walker_destroy(struct walker *walker);
// Gives a pc_walk_result.
uint32_t walker_walk(struct walker *walker, const pc_address_space *space, pc_walk *walk);
void walker_forget(struct walker *walker, const pc_module *module);
