// For builds without libbpf, or without a compiler for BPF.
#include "live_stack.h"

struct live_stacks *live_stacks_create(const struct bpf_request *request, pc_error *error)
{
	error_set(error, "this profcore was built without BPF; install libbpf-dev and clang, and build again");
	return NULL;
}

void live_stacks_destroy(struct live_stacks *stacks)
{
}

size_t live_stacks_limit(const struct live_stacks *stacks)
{
	return 0;
}

bool live_stacks_connect(const struct live_stacks *stacks, int event, enum role role, int cpu)
{
	return true;
}

void live_stacks_add_process(struct live_stacks *stacks, uint32_t pid)
{
}

bool live_stacks_has_process(const struct live_stacks *stacks, uint32_t pid)
{
	return false;
}

bool live_stacks_read_waits(const struct live_stacks *stacks, uint32_t tid, struct wait_sums *sums)
{
	return false;
}

bool live_stacks_copy_too(const struct live_stacks *stacks, uint32_t tid, uint64_t abs_addr)
{
	return false;
}

int live_stacks_doorbell(const struct live_stacks *stacks)
{
	return -1;
}

bool live_stacks_await_urgent(struct live_stacks *stacks)
{
	return false;
}

void live_stacks_set_order(struct live_stacks *stacks, const struct capture_key *key,
                           const struct capture_order *order)
{
}

struct live_stack live_stacks_take(struct live_stacks *stacks, const struct perfrec_origin *origin,
                                   uint64_t sp, uint64_t pc)
{
	return (struct live_stack){0};
}

void live_stacks_release(struct live_stacks *stacks, uint64_t time_ns)
{
}
