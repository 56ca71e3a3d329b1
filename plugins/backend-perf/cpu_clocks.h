// Holds the profile's CPU time against the kernel's own clocks, and shows what it lacks as frames that say
// so. That is the time of exits, of threads too brief to sample, of programs that gained privilege and,
// where context switches are not followed, an ordinary user's time in the kernel.
//
// A process's clock includes its threads that have ended. Once it has ended itself, its time is found only in
// the total that its parent has for its children; for a launched program that parent is profcore.
#pragma once

#include "tasks.h"

struct cpu_clocks {
	struct tasks *tasks;
	uint64_t start_ns;
	bool is_paused;
	uint64_t trusted_ns; // since when no sample is known to be missing
	uint64_t due_ns;
	int64_t orphans_ns; // shown for processes that ended after their parents
	uint32_t launched_pid;
	struct clock_account launcher; // profcore's own, of which only the children count
	bool launched_had_children;
	// What the profile has: in all, and under the frames for time that was not sampled.
	int64_t shown_ns, unsampled_ns;
	int64_t shown_before_ns;        // when a gap was last shown
	int64_t excess_ns;              // what later samples are to make up for
	uint64_t queued_ns;             // see cpu_clocks_see_queued
	struct map unrecorded_children; // by pid: those that the targets had before the attach
	uint32_t privileged_pid;        // the first process whose events the kernel took away
};

// Whether each thread's clock is read, to tell its time in the kernel.
bool cpu_clocks_read_threads(const struct cpu_clocks *clocks);
// Takes how long a thread has waited for a CPU in all its life. Without records of switches, this tells a
// program that waits from one that is kept off the CPUs.
void cpu_clocks_see_queued(struct cpu_clocks *clocks, struct task *task, uint64_t queued_ns);

// What a sample of `period_ns` is to weigh. A CPU's timer also counts time that a hypervisor took, so while
// the profile has more than the clocks, samples weigh up to a tenth less.
uint64_t cpu_clocks_weigh(struct cpu_clocks *clocks, uint64_t period_ns);

// Each bit of CPU time in the profile must be told to one of these. The second is for a thread that has
// ended, and is sampled in its last steps.
void cpu_clocks_count(struct cpu_clocks *clocks, struct task *task, int64_t cpu_ns);
void cpu_clocks_count_ended(struct cpu_clocks *clocks, uint32_t pid, uint32_t tid, int64_t cpu_ns);
// Emits and counts time that has no stack but a name.
void cpu_clocks_show(struct cpu_clocks *clocks, struct task *task, int64_t cpu_ns, const char *name,
                     uint32_t category);

// Gives how much of the time that a thread had on a CPU without samples was its own, in the kernel. The rest
// was a hypervisor's, or the cost of our pauses.
int64_t cpu_clocks_confirm(struct cpu_clocks *clocks, struct task *task, int64_t unsampled_ns);
void cpu_clocks_add_pause(struct cpu_clocks *clocks, uint32_t pid, bool was_in_call);

// The clocks are read before a round's records, and compared after them. The profile then has all that the
// readings cover, and perhaps a little more.
void cpu_clocks_read(struct cpu_clocks *clocks);
void cpu_clocks_compare(struct cpu_clocks *clocks, bool is_last);

// For a process that is held before its exec.
void cpu_clocks_launch(struct cpu_clocks *clocks, struct process *process);
// Once all running targets are known: finds their children that are not among them.
void cpu_clocks_attach(struct cpu_clocks *clocks);
void cpu_clocks_end_process(struct cpu_clocks *clocks, struct process *process);
// Once the launched program has been waited for; otherwise it does nothing.
void cpu_clocks_end_launch(struct cpu_clocks *clocks);
// Samples were lost or switched off, so what the profile lacks up to then proves nothing.
void cpu_clocks_forget(struct cpu_clocks *clocks, uint64_t until_ns);
