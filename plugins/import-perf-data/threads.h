// Follows a recording's threads: their names, their ends, and the time that they spend off the CPU.
//
// A wait starts at a sched_switch sample, which has its stack. It ends at a switch record, or at the
// sched_switch that names the thread as the next. Failing both, it ends where the thread's next sample
// began, which is an estimate.
#pragma once

#include "stacks.h"

struct thread {
	uint32_t pid, tid;
	const char *name;
	uint64_t last_ns, exit_ns;
	uint64_t wait_start_ns; // 0 while it runs
	struct frame_list wait_frames;
	bool wait_is_truncated, is_preempted;
};

// Starts as {sink}.
struct threads {
	pc_sink *sink;
	struct map by_tid;
	struct text_table names;
	uint64_t last_ns;
	uint64_t exact_count, estimated_count; // of waits
};

void threads_deinit(struct threads *threads);
// These three fail when the record is damaged.
bool threads_rename(struct threads *threads, const struct perfrec *record, uint64_t time_ns);
bool threads_fork(struct threads *threads, const struct perfrec *record, uint64_t time_ns);
bool threads_exit(struct threads *threads, const struct perfrec *record, uint64_t time_ns);

// The start of a sample of this thread, at a time that never runs backwards. `period_ns` is the CPU time
// that led up to it, if known.
pc_sample_event threads_start_sample(struct threads *threads, const struct perfrec_origin *origin,
                                     uint64_t period_ns);
void threads_switch_out(struct threads *threads, const pc_sample_event *sample, const struct stacks *stacks,
                        bool is_preempted);
void threads_switch_in(struct threads *threads, uint32_t tid, uint64_t time_ns);
// Ends the waits and the threads, and notes estimates.
void threads_finish(struct threads *threads);
