#include "runtime/functions.h"

enum {
	MAX_CACHE_SIZE = 4 << 20
};

void script_function_deinit(struct script_function *function)
{
	buffer_deinit(&function->name);
	buffer_deinit(&function->file);
	buffer_deinit(&function->lines);
}

const struct script_function *function_cache_find(const struct function_cache *cache, uint64_t key)
{
	return map_pointer(&cache->by_key, key);
}

const struct script_function *function_cache_add(struct function_cache *cache, uint64_t key,
                                                 struct script_function *function)
{
	if (cache->size > MAX_CACHE_SIZE)
		function_cache_deinit(cache);
	cache->size +=
		sizeof *function + function->name.capacity + function->file.capacity + function->lines.capacity;
	struct script_function *kept = mem_copy(function, sizeof *function);
	*function = (struct script_function){0};
	return map_insert(&cache->by_key, key)->pointer = kept;
}

void function_cache_deinit(struct function_cache *cache)
{
	map_each (slot, &cache->by_key) {
		script_function_deinit(slot->pointer);
		free(slot->pointer);
	}
	map_deinit(&cache->by_key);
	cache->size = 0;
}
