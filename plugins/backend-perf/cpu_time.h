// The CPU time that samples miss, from the context-switch records.
//
// A thread's timer fires once for each period that it spends on a CPU, but an ordinary user gets no
// sample when it fires in the kernel. So the time on a CPU, less a period for each sample, is the kernel's,
// give or take the part of a period that each CPU's timer still has to run. Those parts never become
// samples, which matters for threads that live only a few periods.
#pragma once

#include "cpu_clocks.h"

struct cpu_time {
	struct emitter *emitter;
	struct cpu_clocks *clocks;
	bool is_paused;
	uint64_t trusted_ns; // since when no sample is known to be missing
	// Over all threads. The kernel may hand a running timer from one thread to the next, so that only the
	// sum is exact.
	int64_t unsampled_ns;
	int64_t total_ns, preempted_ns;
	int64_t brief_ns; // what threads that have ended left over
	bool shows_brief;
	int64_t shown_brief_ns;
};

// Counts a running thread's time up to now.
void cpu_time_settle(struct cpu_time *time, struct task *task);
void cpu_time_start_run(struct cpu_time *time, struct task *task, uint32_t cpu);
void cpu_time_add_sample(struct cpu_time *time, struct task *task, uint32_t cpu);
void cpu_time_end_thread(struct cpu_time *time, struct task *task);
// Samples were lost or switched off, so what is unsampled up to then proves nothing.
void cpu_time_forget(struct cpu_time *time, uint64_t until_ns);
