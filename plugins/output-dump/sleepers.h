// What the system tells of a sleeping thread, beyond its stack. Reading it never stops the thread.
#pragma once

#include "base/common.h"
#include <profcore/sink.h>

// Thread ids here are those that the process itself sees, which differ from ours in a container.
struct sleeper {
	const char *state; // "sleeping", "stopped"
	// The rest is 0 unless it sleeps on a futex. Only its stack can tell what the futex is part of.
	uint64_t futex_addr;
	uint64_t mutex_owner; // if that is a mutex
	uint64_t joined_tid;  // if it is another thread's record
	bool has_timeout, is_shared;
};

// False unless the thread is asleep.
bool sleeper_read(uint64_t pid, uint64_t tid, struct sleeper *sleeper);
// Puts the thread's kernel frames before the walk's, if this user may see them.
void sleeper_add_kernel_frames(pc_sink *sink, pc_walk *walk);
// The id by which the process itself knows a thread.
uint64_t thread_inner_id(uint64_t pid, uint64_t tid);
