// The object files that processes mapped most lately, kept open. Most new processes map only these.
#pragma once

#include "objfile/objfile.h"
#include "os/file.h"
#include <sys/stat.h>

enum {
	MOST_CACHED_OBJECTS = 64
};

struct cached_object {
	int descriptor; // O_PATH
	struct mapped_file mapped;
	struct objfile *object; // NULL in a free slot
	bool is_foreign;        // its last process has another root
	uint64_t last_use;
};

struct object_cache {
	struct cached_object slots[MOST_CACHED_OBJECTS];
	size_t slot_count;
	uint64_t use_count;
};

void object_cache_init(struct object_cache *cache);
void object_cache_deinit(struct object_cache *cache);
// NULL unless the file is cached, and has not been written since. Sets `status` to what it is now.
struct cached_object *object_cache_find(struct object_cache *cache, uint64_t device, uint64_t inode,
                                        struct stat *status);
// Takes over the descriptor. NULL unless it is an object file's.
struct cached_object *object_cache_add(struct object_cache *cache, int descriptor, struct stat *status);

// A path that opens the very file of a descriptor.
struct descriptor_path {
	char text[32];
};
struct descriptor_path descriptor_path(int descriptor);

static inline uint64_t timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}
