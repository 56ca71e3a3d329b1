// The state of one recording, and the parts of the backend that work on all of it:
//
//     recorder.c  starts, waits for the kernel, and stops
//     targets.c   opens the events on a program, on running processes or on the machine
//     records.c   takes each record to the part that it concerns
//     notes.c     tells the user how the stacks were taken, and what to distrust
#pragma once

#include "capture.h"
#include "cpu_time.h"
#include "role_choice.h"
#include "streams.h"
#include "wait_sums.h"
#include <poll.h>

struct recorder {
	const pc_host *host;
	const pc_recording *recording;
	struct plan plan;
	struct live_stacks *live_stacks; // or NULL, for the reason in bpf_error
	pc_error bpf_error;
	bool has_hooks;
	struct rings rings;
	struct streams streams;
	struct role_choice role_choice;
	struct emitter emitter;
	struct tasks tasks;
	struct cpu_time cpu_time;
	struct cpu_clocks cpu_clocks;
	struct waits waits;
	struct captures captures;

	// What a poll waits on: a pidfd for each target, then the rings.
	VEC(struct pollfd) watched;
	size_t pidfd_count;
	bool has_new_targets, is_paused, has_kernel_code, has_paused, needs_sync;
	bool saw_tasks, found_other_stack; // in the last round
	uint64_t other_stack_count;
	bool has_noted_privilege, was_short_of_files;
	uint64_t start_ns, piece_ns;
	uint64_t next_tick_ns, next_piece_ns, next_sweep_ns;

	uint64_t switch_count;
	bool suspects_loss;
	uint64_t lost_samples, lost_task_records, lost_switch_records;
	struct map throttled_ns; // since when, by CPU
};

bool recorder_start(struct recorder *recorder, const pc_host *host, const pc_recording *recording,
                    pc_error *error);
uint32_t recorder_poll(struct recorder *recorder, uint64_t timeout_ns);
void recorder_set_paused(struct recorder *recorder, bool is_paused);
void recorder_stop(struct recorder *recorder);
// Takes {0} too.
void recorder_deinit(struct recorder *recorder);

bool targets_open_machine(struct recorder *recorder, pc_error *error);
bool targets_attach(struct recorder *recorder, uint32_t pid, pc_error *error);
// Once their events are enabled: finds the threads that are waiting already.
void targets_find_sleepers(struct recorder *recorder);

// Handles all that the kernel wrote up to now.
void records_read(struct recorder *recorder);
// After the last records_read.
void records_count_late_timers(struct recorder *recorder);
// A task_fn and a process_fn.
void records_end_thread(void *recorder, struct task *task);
void records_end_process(void *recorder, struct process *process);
// A task_fn. With plan.sums_waits, fetches the thread's short waits from the kernel.
void records_collect_waits(void *recorder, struct task *task);

void notes_at_start(struct recorder *recorder);
void notes_at_end(struct recorder *recorder);
