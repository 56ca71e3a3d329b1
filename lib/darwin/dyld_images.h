// Follows the list of loaded images that dyld keeps in a 64-bit process, and turns its changes into
// mapping events. It only reads memory through a callback, so it builds and is tested everywhere.
#pragma once

#include "base/vec.h"
#include <profcore/profcore.h>

// Copies as much of the range as is readable from its start, and returns how much that was.
typedef size_t dyld_read_fn(void *context, uint64_t abs_addr, void *bytes, size_t size);

// Starts with only the first four fields set.
struct dyld_images {
	pc_sink *sink;
	uint64_t pid;
	dyld_read_fn *read;
	void *context;

	VEC(struct dyld_image) images; // sorted by address
	struct dyld_list {
		uint64_t array, count, changed_at, dyld, dyld_path;
	} list; // as it was when they were read
};

struct dyld_image {
	uint64_t start, end; // the abs_addr of its __TEXT segment
	uint64_t path_address;
	uint64_t identity; // a hash of its header, to tell a later image at the same address
	bool is_shared;    // from the shared cache, where each image has an address to itself
};

// `list_address` is that of dyld_all_image_infos. Returns whether any event was emitted. A list that dyld
// is in the middle of changing is left for the next call.
bool dyld_images_update(struct dyld_images *images, uint64_t list_address, uint64_t time_ns);
bool dyld_images_overlap(const struct dyld_images *images, uint64_t start, uint64_t end);
void dyld_images_deinit(struct dyld_images *images);
