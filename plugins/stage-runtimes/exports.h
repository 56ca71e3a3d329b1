// Finds functions and variables of a 64-bit ELF module by name, without loading its debug information.
#pragma once

#include "objfile/objfile.h"

struct symbol_list {
	struct span entries, names;
};

struct exports {
	struct objfile *file;
	struct symbol_list dynamic;
	struct span hash_table; // .gnu.hash
};

// Takes the module's pinned bytes. Without them, it has no symbols.
void exports_init(struct exports *exports, struct span bytes);
void exports_deinit(struct exports *exports);
// These give the rel_addr, or 0. The second also searches the whole symbol table, if there is one.
uint64_t exports_find(const struct exports *exports, const char *name, uint64_t *size);
uint64_t exports_find_any(const struct exports *exports, const char *name, uint64_t *size);
