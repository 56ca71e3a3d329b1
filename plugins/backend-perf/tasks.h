// The processes and threads being recorded. Those that were there before us, or whose records were
// lost, are read from /proc when first met.
#pragma once

#include "emitter.h"
#include "linux/proc.h"
#include "pause_cost.h"

// Stands for tasks that have no id to show: those in their last steps, or outside our PID namespace.
#define OTHER_TASKS 0

// The parent of a launched program.
#define LAUNCHER_PID UINT32_MAX

enum {
	TASK_NAME_SIZE = 16
};

enum activity {
	ACTIVITY_BLOCKED,
	ACTIVITY_PREEMPTED,
	ACTIVITY_RUNNING,
	ACTIVITY_UNKNOWN,
};

// See cpu_time.h.
struct cpu_account {
	int64_t unsampled_ns;
	uint64_t cpus; // a bit for each that it has run on, modulo 64
	uint64_t settled_ns;
};

struct clock_reading {
	int64_t read_ns, shown_ns; // by the kernel's clock, and in the profile
};

// See cpu_clocks.h. A thread's has no children.
struct clock_account {
	struct clock_reading own, children;
	uint64_t since_ns; // when the two last were made to agree, or 0
	struct pause_cost pauses;
	int64_t stolen_ns; // a hypervisor's time that samples counted, but for the latest
	int64_t latest_ns; // a reading that is no older than the records
	uint64_t latest_at_ns;
	bool was_read, has_ended_children;
	bool knows_children;      // each of them is recorded, or is watched as an unrecorded one
	bool children_have_leapt; // their last reading may hold the time of an unrecorded one
};

// See waits.h.
struct wait_account {
	VEC(pc_frame) frames; // of the present wait, after a slot for one more leaf; empty without a stack
	uint32_t flags;       // pc_sample_flags
	uint64_t read_ns;     // the stack is true only if the wait lasts until then
	uint64_t settled_ns;
	uint64_t stackless_ns[2]; // by activity
	uint32_t thinning;        // of the present wait's sample, or 0
	struct wait_sums sums;    // as last collected
	bool has_claimed, is_listed, is_unreadable;
};

struct process {
	uint32_t pid, thread_count;
	uint32_t parent_pid; // 0 if that is not recorded
	struct clock_account clock;
	bool awaits_exec; // it is still profcore's copy of itself
	bool needs_arguments;
	bool is_in_exec;         // the user's registers may still be the old program's
	bool is_stale;           // its records may have been lost
	bool swaps_code;         // it has mapped one file where another was
	uint64_t blind_until_ns; // before then, /proc would give it code that it had only later
	// Memory that has replaced a file's code, but did not hold a copy of it yet.
	struct code_region replaced;
	uint64_t title_hash, title_due_ns, title_interval_ns;
};

struct task {
	struct process *process;
	uint32_t tid;
	// A thread that is born during an attach can inherit events and get its own too. Only the records of
	// those that were opened on this thread count; 0 accepts all.
	uint32_t stream_tid;
	char name[TASK_NAME_SIZE];
	uint64_t cgroup_id; // at its last sample
	bool was_missing;   // at the last sweep
	enum activity activity;
	uint64_t since_ns;
	uint64_t queued_ns; // as it was last seen; UINT64_MAX if unknown
	struct clock_account clock;
	struct cpu_account cpu;
	struct wait_account wait;
};

typedef void task_fn(void *context, struct task *task);
typedef void process_fn(void *context, struct process *process);

struct tasks {
	struct emitter *emitter;
	struct code_files *files;
	struct map processes, threads;
	struct map ended[2]; // the tids since the last sweep and before that, with their processes' parents
	task_fn *on_end;
	process_fn *on_process_end;
	void *context;
	bool is_eager_for_arguments; // reads them with each new mapping, not only with the first sample
	bool skips_arguments;        // of programs that start from now on
	uint64_t missed_arguments;   // programs that ended before theirs could be read
	uint64_t unreadable_count;   // processes whose mappings we may not read
};

void tasks_init(struct tasks *tasks, struct emitter *emitter, task_fn *on_end, process_fn *on_process_end,
                void *context);
// Takes {0} too.
void tasks_deinit(struct tasks *tasks);

// A process that is held before its exec.
struct process *tasks_add_launched(struct tasks *tasks, uint32_t pid);
// The thread, which is looked up in /proc if it is new. NULL for one that has ended, or has no id.
struct task *tasks_get(struct tasks *tasks, uint32_t pid, uint32_t tid);
bool tasks_has_ended(const struct tasks *tasks, uint32_t tid);
// The parent_pid of the process that such a thread was in.
uint32_t tasks_parent_of_ended(const struct tasks *tasks, uint32_t tid);
// `line` is a new program's command line, whose words each end in a NUL.
void tasks_set_arguments(struct tasks *tasks, uint32_t pid, struct span line);
// Names OTHER_TASKS, the first time.
void tasks_add_other(struct tasks *tasks);
// For a sample in user code: by then the program's arguments, and the code at `pc`, are in place.
void tasks_see_running(struct tasks *tasks, struct task *task, uint64_t pc);
// For each sample and wait. Now and then it looks whether the process has given itself a title.
void tasks_follow_title(struct tasks *tasks, struct process *process);
// FORK, EXIT, COMM and MMAP2.
void tasks_handle(struct tasks *tasks, const struct perfrec *record, uint64_t time_ns);

// After a loss of records: each process is read from /proc again when it is next met.
void tasks_distrust(struct tasks *tasks);
// Now and then: forgets the threads whose end was missed.
void tasks_sweep(struct tasks *tasks);
// `visit` must not add or end a thread.
void tasks_each(struct tasks *tasks, task_fn *visit, void *context);
