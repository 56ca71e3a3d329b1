// Whole stacks at the cost of their size: a BPF program copies just the live part with each sample.
#pragma once

#include "bpf_reports.h"
#include "capture_key.h"
#include "plan.h"
#include "stack_copy.h"

struct live_stacks;

struct bpf_request {
	uint64_t stack_limit;  // the most to copy for one sample
	uint64_t memory_limit; // for all CPUs' rings
	// See hooks.bpf.h. They take pids as the first PID namespace has them.
	bool follows_family, sums_waits, reports_arguments, reports_wakes;
};

// Fails without the privilege, the kernel or libbpf.
struct live_stacks *live_stacks_create(const struct bpf_request *request, pc_error *error);
// Takes NULL too.
void live_stacks_destroy(struct live_stacks *stacks);
// Less than was asked for, where the memory limit leaves each CPU little.
size_t live_stacks_limit(const struct live_stacks *stacks);
// Gives the event whatever its role needs from BPF. Sets errno on failure.
bool live_stacks_connect(const struct live_stacks *stacks, int event, enum role role, int cpu);
// A descriptor that is readable when a ring fills.
int live_stacks_doorbell(const struct live_stacks *stacks);
// NULL removes it.
void live_stacks_set_order(struct live_stacks *stacks, const struct capture_key *key,
                           const struct capture_order *order);
// Has the next urgent sample ring the doorbell, until live_stacks_release. False if one may have come
// already.
bool live_stacks_await_urgent(struct live_stacks *stacks);

// With follows_family: the processes to sample. Their new children join by themselves.
void live_stacks_add_process(struct live_stacks *stacks, uint32_t pid);
bool live_stacks_has_process(const struct live_stacks *stacks, uint32_t pid);
// With sums_waits. False for a thread that has not waited yet.
bool live_stacks_read_waits(const struct live_stacks *stacks, uint32_t tid, struct wait_sums *sums);
// From any thread; see other_stacks.h. Returns whether that is new.
bool live_stacks_copy_too(const struct live_stacks *stacks, uint32_t tid, uint64_t abs_addr);

// A copy, and the ring that its offsets count from.
struct live_stack {
	const struct stack_copy *copy; // NULL if none was made
	const uint8_t *ring;
};

// The copy that was made with a sample. Each CPU's samples must come in order.
struct live_stack live_stacks_take(struct live_stacks *stacks, const struct perfrec_origin *origin,
                                   uint64_t sp, uint64_t pc);
// Frees what was taken, and the copies from before `time_ns` whose samples never came.
void live_stacks_release(struct live_stacks *stacks, uint64_t time_ns);
