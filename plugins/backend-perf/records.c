#include "recorder.h"

#include "kernel_code.h"

// The kernel lifts a throttle at its next tick, but says so only once the thread runs again.
#define MAX_THROTTLE_NS (10 * NS_PER_MS)

static void mark_run(struct recorder *recorder, const struct task *task, uint32_t cpu, const char *ending)
{
	char text[64];
	snprintf(text, sizeof text, "CPU %u, then %s", cpu, ending);
	uint64_t now_ns = recorder->emitter.time_ns;
	pc_marker_event marker = {PC_EVENT(pc_marker_event, PC_EVENT_MARKER, now_ns),
	                          .pid = task->process->pid,
	                          .tid = task->tid,
	                          .start_ns = task->since_ns,
	                          .end_ns = now_ns,
	                          .name = "Running",
	                          .text = text};
	emitter_emit(&recorder->emitter, &marker.header);
}

static void start_run(struct recorder *recorder, struct task *task, uint32_t cpu)
{
	task->activity = ACTIVITY_RUNNING;
	task->since_ns = recorder->emitter.time_ns;
	cpu_time_start_run(&recorder->cpu_time, task, cpu);
}

// Any record but a switch shows that its thread is running, even if we never saw it start to.
static void see_running(struct recorder *recorder, struct task *task, uint32_t cpu)
{
	if (task->activity == ACTIVITY_RUNNING)
		return;
	waits_abandon(task);
	start_run(recorder, task, cpu);
}

static void switch_in(struct recorder *recorder, struct task *task, uint32_t cpu)
{
	if (task->activity == ACTIVITY_PREEMPTED)
		recorder->cpu_time.preempted_ns += (int64_t)(recorder->emitter.time_ns - task->since_ns);
	if (task->activity == ACTIVITY_UNKNOWN && task->clock.since_ns) // its first run
		recorder->cpu_time.preempted_ns += (int64_t)(recorder->emitter.time_ns - task->clock.since_ns);
	if (recorder->plan.off_cpu && task->activity <= ACTIVITY_PREEMPTED)
		waits_end(&recorder->waits, task);
	waits_abandon(task);
	start_run(recorder, task, cpu);
}

static void switch_out(struct recorder *recorder, struct task *task, uint32_t cpu, bool is_preempted)
{
	see_running(recorder, task, cpu);
	cpu_time_settle(&recorder->cpu_time, task);
	if (recorder->plan.switch_markers && !recorder->is_paused)
		mark_run(recorder, task, cpu, is_preempted ? "preempted" : "blocked");
	task->activity = is_preempted ? ACTIVITY_PREEMPTED : ACTIVITY_BLOCKED;
	task->since_ns = recorder->emitter.time_ns;
	recorder->switch_count++;
	if (!recorder->plan.off_cpu)
		return;
	if (!is_preempted && pauses_cause_wait(&recorder->captures.pauses, task->tid))
		waits_take_name(&recorder->waits, task, "[paused by profcore]");
	waits_begin(&recorder->waits, task);
}

void records_end_thread(void *context, struct task *task)
{
	struct recorder *recorder = context;
	cpu_time_end_thread(&recorder->cpu_time, task);
	pauses_end_thread(&recorder->captures.pauses, task->tid);
	records_collect_waits(recorder, task);
	if (recorder->plan.off_cpu)
		waits_settle(&recorder->waits, task, true);
}

void records_end_process(void *context, struct process *process)
{
	cpu_clocks_end_process(&((struct recorder *)context)->cpu_clocks, process);
}

void records_collect_waits(void *context, struct task *task)
{
	struct recorder *recorder = context;
	if (recorder->plan.sums_waits && !task->process->awaits_exec)
		recorder->switch_count += wait_sums_collect(&recorder->waits, recorder->live_stacks, task);
}

// The record of a thread's exit comes before the kernel has freed its memory and files.
static void sample_without_task(struct recorder *recorder, struct raw_stack *stack, bool is_in_kernel)
{
	struct perfrec_origin *origin = &stack->sample.origin;
	stack->kernel_only = is_in_kernel;
	if (recorder->plan.target == PC_TARGET_MACHINE) {
		tasks_add_other(&recorder->tasks);
		origin->pid = origin->tid = OTHER_TASKS;
	} else if (recorder->plan.follows_family && tasks_has_ended(&recorder->tasks, origin->tid)) {
		cpu_clocks_count_ended(&recorder->cpu_clocks, origin->pid, origin->tid,
		                       (int64_t)stack->sample.period);
	} else {
		return;
	}
	emitter_sample(&recorder->emitter, stack);
}

static void handle_sample(struct recorder *recorder, const struct perfrec *record, enum role role,
                          uint32_t cpu, struct task *task)
{
	struct raw_stack stack = {.layout = &recorder->plan.layouts[role]};
	struct perfrec_origin *origin = &stack.sample.origin;
	if (!perfrec_read_sample(record, stack.layout, &stack.sample))
		return;
	origin->cpu = cpu;
	uint64_t sp, pc;
	if (sample_user_position(&stack.sample, &sp, &pc) && recorder->live_stacks)
		stack.live = live_stacks_take(recorder->live_stacks, origin, sp, pc);
	bool is_in_kernel = (record->misc & PERFREC_MODE_MASK) == PERFREC_MODE_KERNEL;
	if (is_in_kernel && recorder->plan.sees_kernel && !recorder->has_kernel_code) {
		recorder->has_kernel_code = true;
		kernel_code_emit(&recorder->emitter);
	}
	if (!task) {
		if (role < ROLE_WAITS)
			sample_without_task(recorder, &stack, is_in_kernel);
		return;
	}
	if (task->process->awaits_exec)
		return;
	pc_sink *sink = recorder->emitter.sink;
	task->cgroup_id = stack.sample.cgroup_id;
	tasks_follow_title(&recorder->tasks, task->process);
	if (!is_in_kernel)
		tasks_see_running(&recorder->tasks, task, pc);
	else if (stack.live.copy && stack.live.copy->flags & COPY_NO_STACK)
		stack.kernel_only = true;
	else if (task->process->is_in_exec)
		stack.kernel_only = !sink->find_mapping(sink, origin->pid, pc);
	if (recorder->plan.follows_family && stack.live.copy)
		cpu_clocks_see_queued(&recorder->cpu_clocks, task, stack.live.copy->queued_ns);
	if (recorder->plan.uses[ROLE_SWITCHES] || recorder->plan.sums_waits)
		see_running(recorder, task, cpu);
	if (role == ROLE_WAKES) {
		stack.woken_tid = cursor_u32(&(struct cursor){stack.sample.raw.data, stack.sample.raw.size});
		stack_builder_walk(&recorder->emitter.builder, &stack, &(pc_sample_event){0});
	} else if (role >= ROLE_WAITS) {
		waits_take_stack(&recorder->waits, task, &stack,
		                 role == ROLE_THINNED_WAITS ? recorder->role_choice.thinning : 0);
		if (recorder->plan.sums_waits)
			wait_sums_begin(&recorder->waits, task, &stack);
		recorder->switch_count += recorder->plan.sums_waits;
	} else {
		stack.sample.period = cpu_clocks_weigh(&recorder->cpu_clocks, stack.sample.period);
		cpu_clocks_count(&recorder->cpu_clocks, task,
		                 recorder->plan.is_timed ? (int64_t)stack.sample.period : 0);
		cpu_time_add_sample(&recorder->cpu_time, task, cpu);
		if (!captures_take_sample(&recorder->captures, &stack.sample))
			emitter_sample(&recorder->emitter, &stack);
	}
}

static void handle_report(struct recorder *recorder, const struct perfrec *record)
{
	struct perfrec_sample sample;
	struct report report;
	if (!perfrec_read_sample(record, &recorder->plan.layouts[ROLE_REPORTS], &sample) ||
	    sample.raw.size < sizeof report)
		return;
	memcpy(&report, sample.raw.data, sizeof report);
	if (report.kind == REPORT_ARGUMENTS) {
		tasks_set_arguments(&recorder->tasks, report.pid,
		                    span_slice(sample.raw, sizeof report, report.length));
		return;
	}
	struct task *task = tasks_get(&recorder->tasks, report.pid, report.tid);
	if (task && !task->process->awaits_exec)
		wait_sums_end(&recorder->waits, task, &report);
}

static void add_losses(struct recorder *recorder, const uint64_t lost[ROLE_COUNT])
{
	uint64_t samples = lost[ROLE_SAMPLES] + lost[ROLE_SMALL_SAMPLES];
	emitter_lost(&recorder->emitter, samples,
	             recorder->plan.sees_kernel
	                 ? "the kernel's buffer filled up; lower --rate, or raise backend-perf.buffer_size"
	                 : "the kernel's buffer filled up; lower --rate, raise ulimit -l, or run as root");
	recorder->lost_samples += samples;
	recorder->lost_switch_records += lost[ROLE_SWITCHES] + lost[ROLE_REPORTS] + lost[ROLE_WAKES];
	recorder->lost_task_records += lost[ROLE_TASKS];
	// A full ring loses samples until it is read, and that time must not pass for the kernel's.
	if (samples || lost[ROLE_SWITCHES])
		cpu_time_forget(&recorder->cpu_time, clock_now_ns());
	if (samples || lost[ROLE_TASKS])
		cpu_clocks_forget(&recorder->cpu_clocks, clock_now_ns());
	if (lost[ROLE_TASKS])
		tasks_distrust(&recorder->tasks);
}

static void count_losses(struct recorder *recorder)
{
	uint64_t lost[ROLE_COUNT] = {0};
	if (recorder->plan.counts_losses)
		streams_add_losses(&recorder->streams, lost);
	add_losses(recorder, lost);
	recorder->suspects_loss = false;
}

// The record gives only a ring's total, and comes from whichever event next found room there.
static void handle_lost(struct recorder *recorder, const struct perfrec *record, enum role role)
{
	if (recorder->plan.counts_losses) {
		recorder->suspects_loss = true;
		return;
	}
	uint64_t lost[ROLE_COUNT] = {0};
	bool shares_ring = !recorder->rings.cpus.items[0].tasks.size;
	perfrec_read_lost(record, &lost[role == ROLE_TASKS && !shares_ring ? ROLE_TASKS : ROLE_SAMPLES]);
	if (shares_ring)
		tasks_distrust(&recorder->tasks);
	add_losses(recorder, lost);
}

static void handle_throttle(struct recorder *recorder, uint32_t cpu, bool is_throttled)
{
	uint64_t *since_ns = &map_insert(&recorder->throttled_ns, cpu)->number,
			 now_ns = recorder->emitter.time_ns;
	if (!is_throttled && *since_ns)
		emitter_lost(
			&recorder->emitter,
			MIN(now_ns - *since_ns, MAX_THROTTLE_NS) * recorder->plan.rate_hz / NS_PER_SECOND,
			"the kernel throttled sampling; lower --rate, or raise kernel.perf_event_max_sample_rate");
	*since_ns = is_throttled ? now_ns : 0;
	cpu_clocks_forget(&recorder->cpu_clocks, now_ns);
	cpu_time_forget(&recorder->cpu_time, recorder->emitter.time_ns);
}

static bool is_duplicate(const struct task *task, const struct stream *stream)
{
	return task && task->stream_tid && task->stream_tid != stream->tid;
}

static void handle_task_record(struct recorder *recorder, const struct perfrec *record,
                               const struct perfrec_origin *origin, const struct stream *stream)
{
	if (recorder->plan.follows_family && !live_stacks_has_process(recorder->live_stacks, origin->pid))
		return;
	if (is_duplicate(map_pointer(&recorder->tasks.threads, origin->tid), stream))
		return;
	tasks_handle(&recorder->tasks, record, origin->time_ns);
	recorder->saw_tasks = true;
	struct task *task = map_pointer(&recorder->tasks.threads, origin->tid);
	if (task && recorder->plan.uses[ROLE_SWITCHES] && task->activity == ACTIVITY_UNKNOWN)
		start_run(recorder, task, origin->cpu);
}

static void handle(struct recorder *recorder, const struct ring_record *entry)
{
	const struct perfrec_origin *origin = &entry->origin;
	const struct stream *stream = streams_find(&recorder->streams, origin->id);
	struct cursor bytes = cursor_of((struct span){entry->bytes, entry->size});
	struct perfrec record;
	if (!stream || !perfrec_next(&bytes, &record))
		return;
	// A record whose writer was held up can come after later ones.
	recorder->emitter.time_ns = MAX(recorder->emitter.time_ns, origin->time_ns);
	if (record.type == PERFREC_LOST) {
		handle_lost(recorder, &record, stream->role);
		return;
	}
	if (record.type == PERFREC_THROTTLE || record.type == PERFREC_UNTHROTTLE) {
		handle_throttle(recorder, origin->cpu, record.type == PERFREC_THROTTLE);
		return;
	}
	if (stream->role == ROLE_TASKS) {
		handle_task_record(recorder, &record, origin, stream);
		return;
	}
	if (stream->role == ROLE_REPORTS) {
		handle_report(recorder, &record);
		return;
	}
	struct task *task = tasks_get(&recorder->tasks, origin->pid, origin->tid);
	if (is_duplicate(task, stream))
		return;
	if (record.type == PERFREC_SAMPLE)
		handle_sample(recorder, &record, stream->role, origin->cpu, task);
	else if (task && stream->role == ROLE_SWITCHES && record.misc & PERFREC_MISC_SWITCH_OUT)
		switch_out(recorder, task, origin->cpu, record.misc & PERFREC_MISC_SWITCH_PREEMPTED);
	else if (task && stream->role == ROLE_SWITCHES)
		switch_in(recorder, task, origin->cpu);
}

// Some kernels also count as lost the periods that a late timer passed over. A CPU's may be any program's.
void records_count_late_timers(struct recorder *recorder)
{
	uint64_t lost[ROLE_COUNT] = {0};
	if (recorder->plan.counts_losses && !recorder->plan.follows_family)
		streams_add_losses(&recorder->streams, lost);
	emitter_lost(
		&recorder->emitter, lost[ROLE_SAMPLES] + lost[ROLE_SMALL_SAMPLES],
		"the timer fired late, as it does at a very high rate or under a busy hypervisor; lower --rate");
}

// The kernel dates a loss just after the record that next found room. If that is a switch, the run that
// it ends would pass for time in the kernel, so losses count before any record of their round.
static void foresee_losses(struct recorder *recorder)
{
	vec_each (entry, &recorder->rings.records) {
		struct cursor bytes = cursor_of((struct span){entry->bytes, entry->size});
		if (cursor_u32(&bytes) == PERFREC_LOST)
			cpu_time_forget(&recorder->cpu_time, entry->origin.time_ns);
	}
}

void records_read(struct recorder *recorder)
{
	uint64_t now_ns = clock_now_ns();
	rings_gather(&recorder->rings, &recorder->plan.layouts[ROLE_TASKS], now_ns);
	recorder->saw_tasks = false;
	foresee_losses(recorder);
	vec_each (entry, &recorder->rings.records) {
		handle(recorder, entry);
		// What was lost comes after this, and one CPU's loss may have held another's mapping.
		if (entry->ends_full_ring)
			count_losses(recorder);
	}
	recorder->emitter.time_ns = MAX(recorder->emitter.time_ns, now_ns);
	emitter_flush(&recorder->emitter);
	rings_release(&recorder->rings);
	if (recorder->live_stacks)
		live_stacks_release(recorder->live_stacks, now_ns);
	if (recorder->suspects_loss)
		count_losses(recorder);
}
