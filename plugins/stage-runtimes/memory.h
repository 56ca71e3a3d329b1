// The memory of a process: as it is now, and as it was at a sample.
#pragma once

#include "base/common.h"
#include <profcore/unwinder.h>

// All or nothing, and sets errno. `tid` is any thread of the process.
bool memory_read_now(uint64_t tid, uint64_t abs_addr, void *bytes, size_t length);
// Where a thread's own variables are, found without stopping it. 0 if that fails.
uint64_t memory_thread_pointer(uint64_t tid);

// Starts as {0}.
struct sampled_memory {
	const pc_walk *walk; // NULL between walks
	size_t last_piece;
	uint64_t walk_count;
	struct cached_page *pages; // of a thread that stands still
};

void sampled_memory_begin(struct sampled_memory *memory, const pc_walk *walk);
bool sampled_memory_read(struct sampled_memory *memory, uint64_t abs_addr, void *bytes, size_t length);
void sampled_memory_deinit(struct sampled_memory *memory);
