// What the headers say of the object files that processes mapped most lately. Most new processes map only
// these. It holds no file open, as that would keep a disk from being unmounted or its space from being freed.
#pragma once

#include "objfile/objfile.h"
#include <sys/stat.h>

enum {
	MOST_CACHED_OBJECTS = 64
};

struct cached_object {
	uint64_t device, inode, size, modified_ns;
	uint64_t file_offset, rel_addr; // of one mapping
	pc_module identity;             // owns its texts
	bool is_foreign;                // its last process has another root
	uint64_t last_use;              // 0 in a free slot
};

// Starts as {0}.
struct object_cache {
	struct cached_object slots[MOST_CACHED_OBJECTS];
	uint64_t use_count;
};

void object_cache_deinit(struct object_cache *cache);
// NULL unless that mapping of the file is cached, and the file has not been written since.
struct cached_object *object_cache_find(struct object_cache *cache, const struct stat *status,
                                        uint64_t file_offset);
// NULL if no segment of the object can be mapped from `file_offset`.
struct cached_object *object_cache_add(struct object_cache *cache, const struct stat *status,
                                       uint64_t file_offset, const struct objfile *object);

static inline uint64_t timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}
