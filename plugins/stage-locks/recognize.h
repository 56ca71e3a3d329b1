// Tells which lock a futex belongs to, and whether a thread that sleeps on one is waiting for a lock at all.
// An idle pool sleeps on futexes too.
#pragma once

#include "base/buffer.h"
#include "linux/futex_call.h"
#include "module_names.h"
#include <profcore/sink.h>

// One process's code.
struct code_view {
	struct module_names *names;
	pc_sink *sink;
	uint64_t pid;
	VEC(uint64_t) mapping_starts;
};

struct lock_identity {
	uint64_t abs_addr;
	const struct named_range *variable; // NULL if it is on the heap or a stack, or the module is stripped
	uint64_t offset;                    // in that variable
	bool is_gil;
};

struct lock_identity lock_identify(const struct code_view *view, uint64_t futex_addr);
// "cache_lock", "shards+0x80", "GIL" or "0x55d0c0a4e2a0".
void lock_add_name(struct buffer *out, const struct lock_identity *lock);
// CODE_MUTEX or CODE_LOCK if the call is a wait for a lock. `frames` start with the innermost in user code.
enum lock_code lock_classify(const struct code_view *view, const struct futex_call *call,
                             const pc_frame *frames, size_t frame_count);
