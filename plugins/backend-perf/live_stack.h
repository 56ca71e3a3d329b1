// Whole stacks at the cost of their size: a BPF program copies just the live part with each sample.
#pragma once

#include "plan.h"
#include "stack_copy.h"

struct live_stacks;

// `limit` is the most to copy for one sample. Fails without the privilege, the kernel or libbpf.
struct live_stacks *live_stacks_create(uint64_t limit, pc_error *error);
// Takes NULL too.
void live_stacks_destroy(struct live_stacks *stacks);
// Descriptors: the program to attach to events, and one that is readable when a ring fills.
int live_stacks_program(const struct live_stacks *stacks);
int live_stacks_doorbell(const struct live_stacks *stacks);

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
