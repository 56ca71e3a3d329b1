// The engine of backends that take a stack by pausing a thread. It owns the timing, the threads' events,
// idle threads, unwinding and off-CPU time; a system supplies the primitives in sampler_system.
//
// On each tick, every thread that is running gives one stack, weighted by the CPU time that the thread
// has used since its last. So a late tick costs precision and never totals. CPU time is never put on the
// stack of a sleeping thread: it waits for that thread's next running one. One thread at a time may call.
#pragma once

#include "base/hash.h"
#include <profcore/profcore.h>

struct sampler;

// Lasts from sampler_add_thread until it or its process is removed.
struct sampled_thread {
	uint64_t pid, tid;
	void *handle; // the system's own
};

enum thread_activity {
	THREAD_RUNNING,   // has run since its last stack, and is not asleep. Where unsure: cpu_ns has moved
	THREAD_PREEMPTED, // wants a CPU, and has had none since its last stack
	THREAD_BLOCKED,
	THREAD_GONE, // the sampler removes it
};

struct thread_status {
	enum thread_activity activity;
	uint64_t cpu_ns; // user and kernel time since the thread began
};

struct sampler_system {
	// Sleeps for up to `timeout_ns`, which may be 0, and meanwhile adds and removes the processes and
	// threads that come and go. False ends the poll early: a signal came or a launched program ended.
	bool (*wait)(void *self, uint64_t timeout_ns);
	// `last` is the previous answer for this thread. Must not pause it.
	struct thread_status (*inspect)(void *self, struct sampled_thread *thread, struct thread_status last);
	// Pauses the thread, calls sampler_take_stack and lets it go on, now or during a later `wait`. Doing
	// nothing is allowed. `is_blocked` is true only with --off-cpu.
	void (*request_stack)(void *self, struct sampled_thread *thread, bool is_blocked);
	// Copies as much of the range as is readable from its start, and returns how much that was.
	size_t (*read)(void *self, struct sampled_thread *thread, uint64_t abs_addr, void *bytes, size_t size);
	// After each walk, with the thread still paused: emits mapping events if the process's code is no longer
	// as they last described it, and then returns true, so that the stack is walked again. A walk also gets
	// stuck at a caller in code that was never described, and that caller is not among the frames.
	bool (*update_mappings)(void *self, struct sampled_thread *thread, const pc_frame *frames, size_t count,
	                        bool is_stuck);
	// Optional: frees `handle`, just before the thread is forgotten.
	void (*release)(void *self, struct sampled_thread *thread);
};

// Emits PC_META_METHOD with `method`.
struct sampler *sampler_create(const pc_recording *recording, const struct sampler_system *system, void *self,
                               const char *method);
// Emits the waits that are still open, and releases every thread. Takes NULL too.
void sampler_destroy(struct sampler *sampler);
// pc_backend.poll. Gives PC_POLL_DONE once no thread is left.
uint32_t sampler_poll(struct sampler *sampler, uint64_t timeout_ns);
// For CPU clocks that advance only in steps. A thread may then move on unseen, so the stacks of waits are
// taken again and again.
void sampler_distrust_clocks(struct sampler *sampler);
// pc_backend.set_paused.
void sampler_set_paused(struct sampler *sampler, bool is_paused);

// Each of these emits the matching event. `change` is a pc_change: NAME for one that ran before the
// recording, else START, or for a process EXEC, which first removes its threads. Texts may be NULL.
void sampler_add_process(struct sampler *sampler, uint32_t change, uint64_t pid, const char *name,
                         const char *arguments);
void sampler_remove_process(struct sampler *sampler, uint64_t pid);
// `cpu_ns` is what it had used before the recording: that is not counted.
struct sampled_thread *sampler_add_thread(struct sampler *sampler, uint32_t change, uint64_t pid,
                                          uint64_t tid, void *handle, uint64_t cpu_ns);
// Emits only when the name is new.
void sampler_name_thread(struct sampler *sampler, struct sampled_thread *thread, const char *name);
// Inspects it a last time. Safe from within the primitives, as is sampler_remove_process.
void sampler_remove_thread(struct sampler *sampler, struct sampled_thread *thread);
struct sampled_thread *sampler_find_thread(const struct sampler *sampler, uint64_t tid);

// In place of a stack, for a thread that runs no code of its process: one frame that says what it is.
void sampler_take_label(struct sampler *sampler, struct sampled_thread *thread, pc_frame label);
// `walk` has size, arch, pc, registers, known, and perhaps address_mask and thread_pointer. The sampler fills
// in the rest.
// A blocked thread may be read without pausing it: then say so, and the stack counts only if the thread
// has not run meanwhile. Returns a pc_walk_result.
uint32_t sampler_take_stack(struct sampler *sampler, struct sampled_thread *thread, const pc_walk *walk,
                            bool is_paused);
