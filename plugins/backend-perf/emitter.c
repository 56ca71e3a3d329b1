#include "emitter.h"

#include "base/buffer.h"
#include "reader_priority.h"

enum {
	MIN_PARALLEL_SAMPLES = 32, // fewer take less time than waking the threads
	// The core merges its rings by time, so the shards' silence must not hold the main ring up for long.
	MAX_EVENTS_PER_FLUSH = 64,
};

static void unwind_and_emit(struct stack_builder *builder, const struct raw_stack *stack, uint64_t time_ns)
{
	const struct perfrec_sample *sample = &stack->sample;
	pc_value value = {builder->plan->event->name, "count", (int64_t)sample->period};
	pc_sample_event event = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, time_ns),
	                         .flags = PC_SAMPLE_HAS_CPU,
	                         .cpu = sample->origin.cpu,
	                         .pid = sample->origin.pid,
	                         .tid = sample->origin.tid,
	                         .count = 1,
	                         .group_id = sample->cgroup_id};
	if (builder->plan->is_timed) {
		event.cpu_ns = value.amount;
	} else {
		event.values = &value;
		event.value_count = 1;
	}
	stack_builder_walk(builder, stack, &event);
	builder->sink->emit(builder->sink, &event.header);
}

static void work_off(struct shard *shard)
{
	vec_each (queued, &shard->queue)
		unwind_and_emit(&shard->builder, &queued->stack, queued->time_ns);
	shard->queue.count = 0;
}

static void run_shard(void *context)
{
	struct shard *shard = context;
	struct emitter *emitter = shard->emitter;
	reader_priority_raise();
	LOCKED(&emitter->mutex);
	while (!emitter->is_stopping) {
		if (!shard->has_work) {
			condition_wait(&emitter->changed, &emitter->mutex);
			continue;
		}
		mutex_unlock(&emitter->mutex);
		work_off(shard);
		mutex_lock(&emitter->mutex);
		shard->has_work = false;
		if (--emitter->busy_count == 0)
			condition_wake_all(&emitter->changed);
	}
}

void emitter_init(struct emitter *emitter, pc_sink *sink, const struct plan *plan,
                  const struct live_stacks *bpf, size_t reader_count)
{
	*emitter =
		(struct emitter){plan, sink, clock_now_ns(), .shard_count = reader_count > 1 ? reader_count : 0};
	stack_builder_init(&emitter->builder, sink, plan, bpf);
	mutex_init(&emitter->mutex);
	condition_init(&emitter->changed);
	emitter->shards = NEW_ARRAY(struct shard, emitter->shard_count);
	for (size_t i = 0; i < emitter->shard_count; i++) {
		struct shard *shard = &emitter->shards[i];
		pc_sink *split = sink->split(sink);
		if (!split) {
			emitter->shard_count = i;
			return;
		}
		shard->emitter = emitter;
		stack_builder_init(&shard->builder, split, plan, bpf);
		// The main thread serves the first, and any whose thread cannot start.
		pc_error ignored;
		shard->has_thread = i > 0 && thread_start(&shard->thread, "unwind", run_shard, shard, &ignored);
	}
}

void emitter_deinit(struct emitter *emitter)
{
	if (!emitter->sink)
		return;
	mutex_lock(&emitter->mutex);
	emitter->is_stopping = true;
	condition_wake_all(&emitter->changed);
	mutex_unlock(&emitter->mutex);
	for (struct shard *shard = emitter->shards; shard < emitter->shards + emitter->shard_count; shard++) {
		if (shard->has_thread)
			thread_join(&shard->thread);
		stack_builder_deinit(&shard->builder);
		vec_deinit(&shard->queue);
	}
	free(emitter->shards);
	stack_builder_deinit(&emitter->builder);
	condition_deinit(&emitter->changed);
	mutex_deinit(&emitter->mutex);
}

static void work_off_in_parallel(struct emitter *emitter)
{
	struct shard *end = emitter->shards + emitter->shard_count;
	mutex_lock(&emitter->mutex);
	for (struct shard *shard = emitter->shards; shard < end; shard++) {
		shard->has_work = shard->has_thread && shard->queue.count;
		emitter->busy_count += shard->has_work;
	}
	condition_wake_all(&emitter->changed);
	mutex_unlock(&emitter->mutex);
	work_off(&emitter->shards[0]);
	LOCKED(&emitter->mutex);
	while (emitter->busy_count)
		condition_wait(&emitter->changed, &emitter->mutex);
}

void emitter_flush(struct emitter *emitter)
{
	if (emitter->queued_count >= MIN_PARALLEL_SAMPLES)
		work_off_in_parallel(emitter);
	for (struct shard *shard = emitter->shards; shard < emitter->shards + emitter->shard_count; shard++) {
		work_off(shard);
		shard->builder.sink->advance(shard->builder.sink, emitter->time_ns);
	}
	emitter->sink->advance(emitter->sink, emitter->time_ns);
	emitter->queued_count = emitter->emitted_count = 0;
	memset(emitter->queued_pids, 0, sizeof emitter->queued_pids);
}

static uint64_t *pid_word(struct emitter *emitter, uint64_t pid)
{
	return &emitter->queued_pids[pid / 64 % COUNT_OF(emitter->queued_pids)];
}

void emitter_sample(struct emitter *emitter, const struct raw_stack *stack)
{
	if (!emitter->shard_count) {
		unwind_and_emit(&emitter->builder, stack, emitter->time_ns);
		return;
	}
	const struct perfrec_origin *origin = &stack->sample.origin;
	struct shard *shard = &emitter->shards[origin->tid % emitter->shard_count];
	vec_push(&shard->queue, (struct queued_sample){*stack, emitter->time_ns});
	*pid_word(emitter, origin->pid) |= UINT64_C(1) << origin->pid % 64;
	emitter->queued_count++;
}

static void share_with_shards(struct emitter *emitter, const pc_event *event, uint64_t pid)
{
	if (pid == PC_ALL_PROCESSES || *pid_word(emitter, pid) >> pid % 64 & 1)
		emitter_flush(emitter);
	for (size_t i = 0; i < emitter->shard_count; i++)
		emitter->shards[i].builder.sink->track(emitter->shards[i].builder.sink, event);
}

void emitter_emit(void *context, const pc_event *event)
{
	struct emitter *emitter = context;
	if (emitter->shard_count) {
		if (++emitter->emitted_count > MAX_EVENTS_PER_FLUSH)
			emitter_flush(emitter);
		if (event->type == PC_EVENT_PROCESS)
			share_with_shards(emitter, event, ((const pc_process_event *)event)->pid);
		if (event->type == PC_EVENT_MAPPING)
			share_with_shards(emitter, event, ((const pc_mapping_event *)event)->pid);
	}
	emitter->sink->emit(emitter->sink, event);
}

void emitter_note_of_kind(struct emitter *emitter, const char *kind, const char *format, ...)
{
	SCOPED(buffer) text = {0};
	va_list arguments;
	va_start(arguments, format);
	buffer_vformat(&text, format, arguments);
	va_end(arguments);
	pc_note_event note = {PC_EVENT(pc_note_event, PC_EVENT_NOTE, emitter->time_ns), buffer_text(&text), kind};
	emitter_emit(emitter, &note.header);
}

void emitter_lost(struct emitter *emitter, uint64_t count, const char *reason)
{
	pc_lost_event lost = {PC_EVENT(pc_lost_event, PC_EVENT_LOST, emitter->time_ns), count, reason};
	if (count)
		emitter_emit(emitter, &lost.header);
}

static const struct stack_builder *builder_at(const struct emitter *emitter, size_t index)
{
	return index ? &emitter->shards[index - 1].builder : &emitter->builder;
}

struct walk_counts emitter_counts(const struct emitter *emitter)
{
	struct walk_counts sum = {0};
	for (size_t i = 0; i <= emitter->shard_count; i++) {
		const struct walk_counts *counts = &builder_at(emitter, i)->counts;
		sum.walks += counts->walks;
		sum.large += counts->large;
		sum.beyond_copy += counts->beyond_copy;
		sum.other_stacks += counts->other_stacks;
		for (size_t cut = 0; cut < CUT_COUNT; cut++)
			sum.cuts[cut] += counts->cuts[cut];
	}
	return sum;
}

const char *emitter_worst_code(const struct emitter *emitter)
{
	const char *name = NULL;
	uint64_t most = 0;
	for (size_t i = 0; i <= emitter->shard_count; i++) {
		const struct stack_builder *builder = builder_at(emitter, i);
		for (size_t row = 0; row < builder->stuck_counts.count; row++)
			if (builder->stuck_counts.items[row] > most) {
				most = builder->stuck_counts.items[row];
				name = builder->stuck_names.texts.items[row];
			}
	}
	return name;
}
