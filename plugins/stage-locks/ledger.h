// Charges one process's waits to the code that held the lock meanwhile.
//
// A thread that releases a contended lock wakes a waiter. So the time from one such wake to the next belongs
// to the second waker, and a wait is split among all the wakes that fell within it. From the wake that ends
// it until the waiter runs, it belongs to that waker. Any other rest is owed by whoever wakes next.
#pragma once

#include "base/hash.h"
#include <profcore/sink.h>

// Starts as {sink, pid}.
struct ledger {
	pc_sink *sink;
	uint64_t pid;
	struct map locks; // by abs_addr
	VEC(struct holder) holders;
	struct row_index index; // of the holders
	struct arena arena;     // their frames
	uint64_t swept_ns;
};

struct lock_event {
	uint64_t lock_addr;
	const char *lock_name;
	uint64_t waiter_tid;
	uint64_t start_ns, time_ns; // of the wait, or of a piece of it
};

// `waker` has a tid, flags and frames. The event's start_ns is its time_ns if the wait's start is not known.
void ledger_wake(struct ledger *ledger, const struct lock_event *event, const pc_sample_event *waker);
// `delay_ns` is more than the event's length where the wait stands for others too.
void ledger_charge(struct ledger *ledger, const struct lock_event *event, int64_t delay_ns);
// Emits what is still owed, and leaves the ledger as it started.
void ledger_close(struct ledger *ledger);
