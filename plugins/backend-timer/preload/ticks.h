// A timer on each thread's CPU clock, whose signal makes the thread send its own stack.
#pragma once

#include "preload/preload.h"

// A thread, from just before it starts.
struct seat {
	_Atomic bool is_taken;
	_Atomic int timer_plus_one;
	void *(*run)(void *argument);
	void *argument;
};

// Installs the signal's handler, or puts it back in front of the C library's.
void ticks_listen(void);
// For the calling thread.
void ticks_start(struct seat *seat);
// For any thread, and any number of times.
void ticks_stop(struct seat *seat);
