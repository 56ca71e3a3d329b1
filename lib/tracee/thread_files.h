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

struct thread_state_line {
	const char *name;      // lives in `scratch`
	char state;            // the letter that ps shows
	bool is_kernel_worker; // such as io_uring's: it belongs to the process, but runs none of its code
	uint64_t thread_count; // of its process
};

bool thread_read_state(uint64_t pid, uint64_t tid, struct buffer *scratch, struct thread_state_line *line);
// The program counter and stack pointer of a sleeping thread. Fails for a running one.
bool thread_read_sleep(uint64_t pid, uint64_t tid, struct buffer *scratch, pc_walk *walk);

// Tells one sleep of a thread from its others.
struct sleep_mark {
	uint64_t sleep_count; // a stop counts as one
	uint64_t call_hash;   // of the call that it is in, and of how many reads and writes came before
};

bool thread_read_sleep_mark(uint64_t pid, uint64_t tid, struct buffer *scratch, struct sleep_mark *mark);
