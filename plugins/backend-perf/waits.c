#include "waits.h"

// Longer waits get their stacks from /proc, so a thinned one stands for no others.
#define MAX_THINNED_WAIT_NS (20 * NS_PER_MS)

void waits_deinit(struct waits *waits)
{
	vec_deinit(&waits->sleepers);
}

// frames[0] is free for a leaf.
static void emit_wait(struct waits *waits, const struct task *task, enum activity activity,
                      uint64_t duration_ns, pc_frame *frames, size_t count, uint32_t flags)
{
	struct emitter *emitter = waits->tasks->emitter;
	bool is_preempted = activity == ACTIVITY_PREEMPTED;
	if (is_preempted)
		frames[0] = pc_named_frame(emitter->sink, "[preempted]", PC_CATEGORY_OTHER);
	else
		waits->blocked_ns += duration_ns;
	pc_label state = {PC_LABEL_STATE, is_preempted ? "preempted" : "blocked"};
	pc_sample_event event = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, emitter->time_ns),
	                         .flags = flags,
	                         .pid = task->process->pid,
	                         .tid = task->tid,
	                         .off_cpu_ns = (int64_t)duration_ns,
	                         .frames = frames + !is_preempted,
	                         .frame_count = (uint32_t)count - !is_preempted,
	                         .labels = &state,
	                         .label_count = 1,
	                         .group_id = task->cgroup_id};
	if (duration_ns)
		emitter_emit(emitter, &event.header);
}

static void emit_blocked_as(struct waits *waits, const struct task *task, uint64_t duration_ns,
                            const char *name)
{
	pc_frame frames[2] = {{0}, pc_named_frame(waits->tasks->emitter->sink, name, PC_CATEGORY_OTHER)};
	emit_wait(waits, task, ACTIVITY_BLOCKED, duration_ns, frames, COUNT_OF(frames), 0);
}

static void keep_stack(struct task *task, const pc_sample_event *walked, uint64_t read_ns)
{
	struct wait_account *wait = &task->wait;
	vec_reserve(&wait->frames, walked->frame_count + 1);
	wait->frames.count = walked->frame_count ? walked->frame_count + 1 : 0;
	copy_bytes(wait->frames.items + 1, walked->frames, walked->frame_count * sizeof(pc_frame));
	wait->flags = walked->flags;
	wait->read_ns = read_ns;
	wait->thinning = 0;
}

void waits_take_stack(struct waits *waits, struct task *task, const struct raw_stack *stack,
                      uint32_t thinning)
{
	pc_sample_event walked = {0};
	stack_builder_walk(&waits->tasks->emitter->builder, stack, &walked);
	keep_stack(task, &walked, 0);
	task->wait.thinning = thinning;
}

void waits_take_name(struct waits *waits, struct task *task, const char *name)
{
	pc_frame frame = pc_named_frame(waits->tasks->emitter->sink, name, PC_CATEGORY_OTHER);
	keep_stack(task, &(pc_sample_event){.frames = &frame, .frame_count = 1}, 0);
}

void waits_begin(struct waits *waits, struct task *task)
{
	struct wait_account *wait = &task->wait;
	wait->settled_ns = waits->tasks->emitter->time_ns;
	if (task->activity == ACTIVITY_BLOCKED && !wait->frames.count && !wait->is_listed) {
		wait->is_listed = true;
		vec_push(&waits->sleepers, task->tid);
	}
}

static void take_piece(struct waits *waits, struct task *task)
{
	struct wait_account *wait = &task->wait;
	uint64_t now_ns = waits->tasks->emitter->time_ns, piece_ns = now_ns - wait->settled_ns;
	uint64_t *stackless_ns = &wait->stackless_ns[task->activity];
	wait->settled_ns = now_ns;
	if (wait->is_unreadable && now_ns >= wait->read_ns) {
		waits->unreadable_ns += piece_ns;
		emit_blocked_as(waits, task, piece_ns, "[stack not readable]");
		return;
	}
	if (!wait->frames.count || now_ns < wait->read_ns) {
		*stackless_ns += piece_ns;
		return;
	}
	if (wait->thinning && now_ns - task->since_ns < MAX_THINNED_WAIT_NS) {
		uint64_t claim_ns = MIN(*stackless_ns, piece_ns * (wait->thinning - 1));
		*stackless_ns -= claim_ns;
		piece_ns += claim_ns;
		wait->has_claimed = true;
	}
	emit_wait(waits, task, task->activity, piece_ns, wait->frames.items, wait->frames.count, wait->flags);
}

void waits_abandon(struct task *task)
{
	task->wait.frames.count = 0;
	task->wait.is_unreadable = false;
}

void waits_end(struct waits *waits, struct task *task)
{
	take_piece(waits, task);
	waits_abandon(task);
}

void waits_settle(struct waits *waits, struct task *task, bool is_last)
{
	struct wait_account *wait = &task->wait;
	bool awaits_stack = wait->is_listed || waits->tasks->emitter->time_ns < wait->read_ns;
	tasks_follow_title(waits->tasks, task->process);
	if (task->activity <= ACTIVITY_PREEMPTED && (is_last || !awaits_stack))
		take_piece(waits, task);
	if (is_last || !wait->has_claimed) {
		pc_frame leaf;
		if (wait->stackless_ns[ACTIVITY_PREEMPTED])
			emit_wait(waits, task, ACTIVITY_PREEMPTED, wait->stackless_ns[ACTIVITY_PREEMPTED], &leaf, 1, 0);
		if (wait->stackless_ns[ACTIVITY_BLOCKED])
			emit_blocked_as(waits, task, wait->stackless_ns[ACTIVITY_BLOCKED], "[too short to catch]");
		waits->too_short_ns += wait->stackless_ns[ACTIVITY_BLOCKED];
		memset(wait->stackless_ns, 0, sizeof wait->stackless_ns);
	}
	wait->has_claimed = false;
}

// Whether the thread slept throughout is known only once the records up to read_ns are in. A failure
// counts likewise: it may only mean that the thread has woken.
static void read_sleeper(struct waits *waits, struct task *task)
{
	pc_sample_event walked = {0};
	bool was_read =
		stack_builder_walk_sleeper(&waits->tasks->emitter->builder, task->process->pid, task->tid, &walked);
	keep_stack(task, &walked, clock_now_ns());
	task->wait.is_unreadable = !was_read;
}

void waits_read_sleepers(struct waits *waits, uint64_t min_age_ns, uint64_t budget_ns)
{
	uint64_t start_ns = clock_now_ns(), now_ns = start_ns;
	size_t kept = 0;
	vec_each (tid, &waits->sleepers) {
		struct task *task = map_pointer(&waits->tasks->threads, *tid);
		if (!task)
			continue;
		bool needs_stack = task->activity == ACTIVITY_BLOCKED && !task->wait.frames.count;
		task->wait.is_listed =
			needs_stack && (now_ns - start_ns > budget_ns || now_ns < task->since_ns + min_age_ns);
		if (task->wait.is_listed) {
			waits->sleepers.items[kept++] = *tid;
		} else if (needs_stack) {
			read_sleeper(waits, task);
			now_ns = task->wait.read_ns;
		}
	}
	waits->sleepers.count = kept;
}
