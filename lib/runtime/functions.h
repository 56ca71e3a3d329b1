// What a reader knows of a script's functions, so that each is read once, while it is surely there.
#pragma once

#include "base/buffer.h"
#include "base/hash.h"

struct script_function {
	struct buffer name, file;
	struct buffer lines; // in the runtime's own encoding
	uint32_t first_line;
};

void script_function_deinit(struct script_function *function);

// Starts as {0}. Forgets all when it grows too large.
struct function_cache {
	struct map by_key;
	size_t size;
};

// `key` is a hash of the function's address and of what changes when that is reused. A result lasts until
// the next addition.
const struct script_function *function_cache_find(const struct function_cache *cache, uint64_t key);
// Takes what `function` holds, and leaves it empty.
const struct script_function *function_cache_add(struct function_cache *cache, uint64_t key,
                                                 struct script_function *function);
void function_cache_deinit(struct function_cache *cache);
