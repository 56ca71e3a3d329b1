#include "wait_sums.h"

static void begin(struct waits *waits, struct task *task, bool is_preempted, uint64_t since_ns)
{
	task->activity = is_preempted ? ACTIVITY_PREEMPTED : ACTIVITY_BLOCKED;
	task->since_ns = since_ns;
	waits_begin(waits, task);
	task->wait.settled_ns = MAX(since_ns, waits->resumed_ns);
}

void wait_sums_begin(struct waits *waits, struct task *task, const struct raw_stack *stack)
{
	const struct stack_copy *copy = stack->live.copy;
	begin(waits, task, copy && copy->flags & COPY_PREEMPTED, waits->tasks->emitter->time_ns);
}

void wait_sums_end(struct waits *waits, struct task *task, const struct report *report)
{
	uint64_t now_ns = waits->tasks->emitter->time_ns;
	if (task->activity > ACTIVITY_PREEMPTED && report->since_ns)
		begin(waits, task, report->kind == REPORT_PREEMPTED_WAIT, MIN(report->since_ns, now_ns));
	if (task->activity <= ACTIVITY_PREEMPTED)
		waits_end(waits, task);
	task->activity = ACTIVITY_RUNNING;
	task->since_ns = now_ns;
}

uint64_t wait_sums_collect(struct waits *waits, const struct live_stacks *bpf, struct task *task)
{
	struct wait_sums sums, *before = &task->wait.sums;
	if (!live_stacks_read_waits(bpf, task->tid, &sums))
		return 0;
	if (sums.count < before->count) // a full table has dropped the thread's entry
		*before = (struct wait_sums){0};
	for (size_t i = 0; i < COUNT_OF(sums.total_ns); i++)
		task->wait.stackless_ns[i] += sums.total_ns[i] - MIN(before->total_ns[i], sums.total_ns[i]);
	uint64_t count = sums.count - before->count;
	*before = sums;
	// Its end is sure to be reported, and all that came before it has been handled.
	if (task->activity > ACTIVITY_PREEMPTED && sums.since_ns &&
	    sums.since_ns + LONG_WAIT_NS < waits->tasks->emitter->time_ns)
		begin(waits, task, sums.is_preempted, sums.since_ns);
	return count;
}
