// What a program's file says about whether a library can be preloaded into it, and to what effect.
#pragma once

#include "base/error.h"

struct program_traits {
	char name[256];     // of the file that runs: for a script, its interpreter
	bool is_static;     // has no loader, which would be the one to preload
	bool is_foreign;    // is for another CPU or word size
	bool is_privileged; // gains rights as it starts, so the loader ignores LD_PRELOAD
	bool is_go;
	bool uses_liburing;
	bool defines_malloc;
	const char *other_allocator; // one that is linked in beside malloc, or NULL
};

// A file that cannot be read has no traits. Looking for allocators reads all its symbols.
struct program_traits program_examine(const char *path, bool looks_for_allocators);
// Why no library can be preloaded, as in "NAME is ...", or NULL.
const char *program_obstacle(const struct program_traits *traits);
