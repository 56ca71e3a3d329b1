// Follows waits through BPF's hook on context switches, in place of perf's record of each switch.
//
// A wait begins with its sample, if it has one, and ends with a report. Short waits without a sample are only
// added up in the kernel. Each round collects those sums, and finds the waits that have become long.
#pragma once

#include "waits.h"

void wait_sums_begin(struct waits *waits, struct task *task, const struct raw_stack *stack);
void wait_sums_end(struct waits *waits, struct task *task, const struct report *report);
// Returns how many waits it has added.
uint64_t wait_sums_collect(struct waits *waits, const struct live_stacks *bpf, struct task *task);
