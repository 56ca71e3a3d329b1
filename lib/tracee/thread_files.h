// What /proc says of one thread, without stopping it.
#pragma once

#include "base/buffer.h"
#include <profcore/unwinder.h>

struct thread_clock {
	uint64_t cpu_ns;     // while it runs, as of the scheduler's last tick
	uint64_t turn_count; // how often it has been given a CPU; 0 where the kernel does not say
};

// `scratch` is for reuse between calls. Each fails once the thread is gone.
bool thread_read_clock(uint64_t pid, uint64_t tid, struct buffer *scratch, struct thread_clock *clock);
// The letter that ps shows. *name lives in `scratch`.
bool thread_read_state(uint64_t pid, uint64_t tid, struct buffer *scratch, char *state, const char **name);
// The program counter and stack pointer of a sleeping thread. Fails for a running one.
bool thread_read_sleep(uint64_t pid, uint64_t tid, struct buffer *scratch, pc_walk *walk);
