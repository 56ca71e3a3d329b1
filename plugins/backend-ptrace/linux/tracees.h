// The traced threads and their processes, and what can be learnt of them without stopping them.
#pragma once

#include "mappings.h"
#include "sampler/sampler.h"
#include "tracee/repair.h"
#include "tracee/thread_files.h"

struct process {
	uint32_t pid;
	size_t traced_count, worker_count;
	struct mappings mappings;
	uint64_t title_hash, title_due_ns, title_interval_ns;
	uint64_t workers_due_ns;
	bool is_replaced; // by an exec
};

// A sampled_thread's handle.
struct tracee {
	struct process *process;
	struct repair repair;
	uint64_t current_tid; // an exec changes it to the pid
	struct thread_clock clock_at_stop, clock_seen;
	uint64_t thread_pointer; // as of its last stop, since /proc does not show a sleeping thread's
	uint64_t asleep_since_ns;
	struct sleep_mark sleep_mark; // once that sleep has become long
	bool is_worker;               // the kernel started it, and it is not traced
	bool is_job_stopped, is_exiting;
	bool is_interrupted; // we asked for a stop that has not come yet
	bool wants_sample;   // at that stop
};

struct tracees {
	struct sampler *sampler;
	struct map processes;
	size_t exiting_count;
	struct buffer scratch;
};

// `change` is as for the sampler's functions.
void tracees_announce_process(struct tracees *tracees, uint32_t change, uint32_t pid);
struct sampled_thread *tracees_add(struct tracees *tracees, uint32_t change, uint32_t pid, uint32_t tid,
                                   bool counts_from_now);
// Adds the thread if it is one of the kernel's workers in a known process, and returns whether it is a
// worker.
bool tracees_add_worker(struct tracees *tracees, uint32_t change, uint32_t pid, uint32_t tid);
// Whichever thread called exec now has the pid for its id, and the others are gone.
struct sampled_thread *tracees_see_exec(struct tracees *tracees, uint32_t pid, uint64_t former_tid);
// At its last stop. It still has its memory to give back, which can be much of a short process's time.
void tracees_see_exit(struct tracees *tracees, struct sampled_thread *thread);
// Its process ends with its last traced thread.
void tracees_end(struct tracees *tracees, struct sampled_thread *thread);
// For a stopped thread: since when it had slept in the call that it has just been woken from, or 0.
uint64_t tracees_asleep_since(struct tracees *tracees, struct sampled_thread *thread);

// For sampler_system.
struct thread_status tracees_inspect(struct tracees *tracees, struct sampled_thread *thread,
                                     struct thread_status last);
void tracees_release(struct tracees *tracees, struct sampled_thread *thread);
