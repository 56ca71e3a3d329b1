// A pause costs its thread time in the kernel, which is profcore's and not the program's. No clock tells the
// two apart. So kernel time is left out as far as pauses can explain it, but never where there is a sign that
// the program was in the kernel itself: a pause that found a system call, or page faults.
#pragma once

#include "base/common.h"

// Of one process. Starts as {0}.
struct pause_cost {
	int64_t most_ns; // what the latest pauses may have cost
	int64_t own_ns;  // what the signs stand for, until it is shown
	uint64_t fault_count;
};

void pause_cost_add(struct pause_cost *cost, int64_t period_ns, bool was_in_call);
void pause_cost_read_faults(struct pause_cost *cost, int64_t period_ns, uint32_t pid);
// Gives the part of some kernel time that is to be left out.
int64_t pause_cost_take(struct pause_cost *cost, int64_t kernel_ns);
void pause_cost_see_shown(struct pause_cost *cost, int64_t kernel_ns);
