// Walks stacks with the rules of the modules that they pass through. These are pc_unwinder's functions.
#pragma once

#include <profcore/profcore.h>

struct unwinder;

struct unwinder *unwinder_create(const pc_host *host);
void unwinder_destroy(struct unwinder *unwinder);
// Gives a pc_walk_result.
uint32_t unwinder_walk(struct unwinder *unwinder, const pc_address_space *space, pc_walk *walk);
void unwinder_forget(struct unwinder *unwinder, const pc_module *module);
