// Hides our stops from the program. To the kernel a stop is like a signal, and while it restarts most
// system calls by itself, some fail with EINTR and some move only part of their bytes. The first kind
// is made again. For the second, the rest is moved by further calls, and the sum returned.
// A signal that the program ignores does the same harm, since it wakes a traced thread.
#pragma once

#include "tracee/cpu.h"

struct repair {
	enum {
		REPAIR_NONE,
		REPAIR_REWOUND,  // the next instruction makes the call
		REPAIR_IN_PIECE, // a call for the rest is under way
	} stage;
	struct call call; // the program's own, with what it would return now
	uint64_t began_ns;
	// Not 0 while the call waits with a timeout that has begun again. The tracer stops the thread then.
	uint64_t deadline_ns;
	// For the tracer to set before repair_at_signal, if it knows since when the woken call had slept.
	uint64_t asleep_since_ns;
	bool was_interrupted_on_entry, is_cut_expected;
};

// Each takes the stopped thread's registers, and writes them back if it changes them.
void repair_at_our_stop(struct repair *repair, pid_t tid, struct user_regs_struct *registers);
void repair_at_call_stop(struct repair *repair, pid_t tid, struct user_regs_struct *registers,
                         bool was_interrupted);
void repair_at_signal(struct repair *repair, pid_t tid, struct user_regs_struct *registers,
                      int signal_number);
// Before the thread goes untraced, at any stop but one on the way into a piece.
void repair_abandon(struct repair *repair, pid_t tid, struct user_regs_struct *registers);
// Whether the registers now differ from what the program's own call would leave.
bool repair_needs_tracer(const struct repair *repair);
