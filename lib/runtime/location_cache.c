#include "runtime/location_cache.h"

enum {
	GENERATION_SIZE = 8192
};

static void release_all(const pc_runtime_process *process, struct map *locations)
{
	map_each (slot, locations)
		process->release_location(process, slot->pointer);
	map_deinit(locations);
}

static const pc_location *keep(struct location_cache *cache, uint64_t key, const pc_location *held)
{
	if (cache->recent.count >= GENERATION_SIZE) {
		release_all(cache->process, &cache->older);
		cache->older = cache->recent;
		cache->recent = (struct map){0};
	}
	struct map_slot *slot = map_insert(&cache->recent, key);
	if (slot->pointer)
		cache->process->release_location(cache->process, slot->pointer);
	slot->pointer = (void *)held;
	return held;
}

const pc_location *location_cache_find(struct location_cache *cache, uint64_t key)
{
	const pc_location *held = map_pointer(&cache->recent, key);
	if (held || !(held = map_pointer(&cache->older, key)))
		return held;
	map_remove(&cache->older, key);
	return keep(cache, key, held);
}

const pc_location *location_cache_add(struct location_cache *cache, uint64_t key, const pc_location *location)
{
	return keep(cache, key, cache->process->hold_location(cache->process, location));
}

const pc_location *location_cache_add_script(struct location_cache *cache, uint64_t key, const char *language,
                                             const pc_symbol *symbol)
{
	pc_location location = {sizeof location, .symbols = symbol, .symbol_count = 1, .language = language};
	return location_cache_add(cache, key, &location);
}

const pc_location *location_cache_mark(struct location_cache *cache, const char *language, const char *label)
{
	uint64_t key = hash_text(0, label);
	const pc_location *held = location_cache_find(cache, key);
	pc_location location = {sizeof location, .symbols = &(pc_symbol){label}, .symbol_count = 1,
	                        .category = PC_CATEGORY_OTHER, .language = language};
	return held ? held : location_cache_add(cache, key, &location);
}

void location_cache_deinit(struct location_cache *cache)
{
	release_all(cache->process, &cache->recent);
	release_all(cache->process, &cache->older);
}
