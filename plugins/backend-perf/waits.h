// Off-CPU time. The context-switch records say exactly how long each wait was; its stack comes from a
// sample at the switch, which needs privilege, or from /proc while the thread sleeps.
//
// Waits without a stack add up in each thread, and go out under a name that says so. Where the samples
// are thinned to one in N, a short wait that has a stack takes up to N - 1 times its length from that sum.
// Either way the totals stay exact.
#pragma once

#include "tasks.h"

struct waits {
	struct tasks *tasks;
	VEC(uint32_t) sleepers; // tids of blocked threads that may need a stack, oldest first
	uint64_t resumed_ns;    // after the last pause
	uint64_t blocked_ns, too_short_ns, unreadable_ns;
};

void waits_deinit(struct waits *waits);
// The sample that comes just before a thread leaves its CPU. `thinning` is 0 where every wait has one.
void waits_take_stack(struct waits *waits, struct task *task, const struct raw_stack *stack,
                      uint32_t thinning);
// For a wait that is not the program's own: `name` stands in place of its stack.
void waits_take_name(struct waits *waits, struct task *task, const char *name);
// The task's activity is that of the wait.
void waits_begin(struct waits *waits, struct task *task);
void waits_end(struct waits *waits, struct task *task);
// Drops the present wait, whose end was lost.
void waits_abandon(struct task *task);
// Emits the present wait so far. With `is_last`, keeps nothing back for thinned samples to claim.
void waits_settle(struct waits *waits, struct task *task, bool is_last);
// Reads the stacks of those that have slept for `min_age_ns`, for about `budget_ns` at most.
void waits_read_sleepers(struct waits *waits, uint64_t min_age_ns, uint64_t budget_ns);
