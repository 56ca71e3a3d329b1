#include "linux/object_cache.h"

#include <stdio.h>
#include <unistd.h>

enum {
	DESCRIPTOR_SHARE = 16 // the events and the outputs need the rest
};

struct descriptor_path descriptor_path(int descriptor)
{
	struct descriptor_path path;
	snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", descriptor);
	return path;
}

void object_cache_init(struct object_cache *cache)
{
	long share = sysconf(_SC_OPEN_MAX) / DESCRIPTOR_SHARE;
	*cache = (struct object_cache){.slot_count = (size_t)MIN(MAX(share, 1), MOST_CACHED_OBJECTS)};
}

static void empty(struct cached_object *slot)
{
	if (slot->object)
		close(slot->descriptor);
	objfile_close(slot->object);
	mapped_file_deinit(&slot->mapped);
	*slot = (struct cached_object){0};
}

void object_cache_deinit(struct object_cache *cache)
{
	for (size_t i = 0; i < cache->slot_count; i++)
		empty(&cache->slots[i]);
}

struct cached_object *object_cache_find(struct object_cache *cache, uint64_t device, uint64_t inode,
                                        struct stat *status)
{
	for (struct cached_object *slot = cache->slots; slot < cache->slots + cache->slot_count; slot++) {
		const struct file_info *then = &slot->mapped.info;
		if (!slot->object || then->inode != inode || then->device != device)
			continue;
		if (fstat(slot->descriptor, status) == 0 && then->size == (uint64_t)status->st_size &&
		    then->modified_ns == timespec_ns(status->st_mtim)) {
			slot->last_use = ++cache->use_count;
			return slot;
		}
		empty(slot);
	}
	return NULL;
}

struct cached_object *object_cache_add(struct object_cache *cache, int descriptor, struct stat *status)
{
	struct cached_object *slot = object_cache_find(cache, status->st_dev, status->st_ino, status);
	struct cached_object fresh = {descriptor, .last_use = ++cache->use_count};
	pc_error ignored;
	if (!slot && mapped_file_init(&fresh.mapped, descriptor_path(descriptor).text, &ignored))
		fresh.object = objfile_open(fresh.mapped.bytes, NULL, &ignored);
	if (!fresh.object) {
		mapped_file_deinit(&fresh.mapped);
		close(descriptor);
		return slot;
	}
	mapped_file_evict(fresh.mapped.bytes);
	slot = cache->slots;
	for (size_t i = 1; i < cache->slot_count; i++)
		slot = cache->slots[i].last_use < slot->last_use ? &cache->slots[i] : slot;
	empty(slot);
	*slot = fresh;
	return slot;
}
