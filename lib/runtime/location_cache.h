// The locations that a reader holds. Those that fall out of use are released, so that memory stays flat
// in a program that keeps making new code.
#pragma once

#include "base/hash.h"
#include <profcore/runtime.h>

// Starts as {process}.
struct location_cache {
	const pc_runtime_process *process;
	struct map recent, older;
};

// `key` is a hash_mix of all that decides the location: the code's address, a stamp that changes when
// that address is reused, and the position in the code. NULL if it is not cached.
const pc_location *location_cache_find(struct location_cache *cache, uint64_t key);
// Holds a copy. It lasts at least to the end of the walk, as does the result of a find.
const pc_location *location_cache_add(struct location_cache *cache, uint64_t key,
                                      const pc_location *location);
// The same for one function of a script. `language` is one of PC_LANGUAGE_*.
const pc_location *location_cache_add_script(struct location_cache *cache, uint64_t key, const char *language,
                                             const pc_symbol *symbol);
// A label in place of a frame, such as "[unread Python frame]".
const pc_location *location_cache_mark(struct location_cache *cache, const char *language, const char *label);
void location_cache_deinit(struct location_cache *cache);
