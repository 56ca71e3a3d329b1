// The futex on which a thread sleeps. Reading it never stops the thread.
#pragma once

#include "base/common.h"

struct futex_call {
	uint64_t address, operation, expected, timeout;
};

// False unless the thread is asleep in that system call.
bool futex_call_read(uint32_t pid, uint32_t tid, struct futex_call *call);
// Who holds one of glibc's mutexes, by the id that its own process knows, or 0.
uint32_t futex_mutex_owner(uint32_t pid, uint64_t mutex_addr);
// The id by which a thread's own process knows it, which differs from ours in a container.
uint32_t proc_inner_tid(uint32_t pid, uint32_t tid);
