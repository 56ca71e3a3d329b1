// For builds without libbpf, or without a compiler for BPF.
#include "live_stack.h"

struct live_stacks *live_stacks_create(uint64_t limit, pc_error *error)
{
	error_set(error, "this profcore was built without BPF; install libbpf-dev and clang, and build again");
	return NULL;
}

void live_stacks_destroy(struct live_stacks *stacks)
{
}

int live_stacks_program(const struct live_stacks *stacks)
{
	return -1;
}

int live_stacks_doorbell(const struct live_stacks *stacks)
{
	return -1;
}

struct live_stack live_stacks_take(struct live_stacks *stacks, const struct perfrec_origin *origin,
                                   uint64_t sp, uint64_t pc)
{
	return (struct live_stack){0};
}

void live_stacks_release(struct live_stacks *stacks, uint64_t time_ns)
{
}
