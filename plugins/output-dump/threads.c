#include "threads.h"

#include "base/text.h"
#include "calltree/measure.h"

static bool is_label_alone(const pc_profile *profile, uint32_t stack)
{
	return profile->frames[profile->stacks[stack].frame].category == PC_CATEGORY_OTHER &&
	       profile->stacks[stack].parent == PC_NO_ROW;
}

// One entry for each of the profile's threads, in their order.
static void add_threads(struct dumped_threads *threads, const pc_profile *profile)
{
	for (const pc_thread_row *row = profile->threads; row < profile->threads + profile->thread_count; row++)
		vec_push(threads, (struct dumped_thread){row->process, .id = row->tid, row->name, PC_NO_ROW,
		                                         "not caught in time", .count = 1});
	const pc_value_column *samples = measure_find(profile, PC_VALUE_SAMPLES);
	const pc_value_column *off_cpu = measure_find(profile, PC_VALUE_OFF_CPU);
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		const pc_sample_row *sample = &profile->samples[i];
		bool is_running = samples && samples->amounts[i];
		bool is_blocked = off_cpu && off_cpu->amounts[i] &&
		                  text_equal(sample_label(profile, sample, PC_LABEL_STATE), "blocked");
		if ((is_running || is_blocked) && !is_label_alone(profile, sample->stack)) {
			threads->items[sample->thread].stack = sample->stack;
			threads->items[sample->thread].state = is_running ? "running" : "sleeping";
		}
	}
}

// Those that have ended, and those that only started while the stacks were being taken.
static void drop_passing_threads(struct dumped_threads *threads, const pc_profile *profile)
{
	size_t kept_count = 0;
	for (size_t i = 0; i < threads->count; i++) {
		const pc_thread_row *row = &profile->threads[i];
		if (row->end_ns == PC_NO_TIME &&
		    (threads->items[i].stack != PC_NO_ROW || (row->tid && !row->start_ns)))
			threads->items[kept_count++] = threads->items[i];
	}
	threads->count = kept_count;
}

static uint64_t goroutine_id(const pc_profile *profile, const pc_sample_row *sample)
{
	pc_label_set_row set =
		sample->label_set == PC_NO_ROW ? (pc_label_set_row){0} : profile->label_sets[sample->label_set];
	uint64_t id = 0;
	for (uint64_t i = 0; i < set.label_count; i++) {
		const pc_label *label = &set.labels[i];
		if (text_equal(label->key, "goroutine") && !(label->text && text_to_number(label->text, 10, &id)))
			id = (uint64_t)label->number;
	}
	return id;
}

static void add_goroutines(struct dumped_threads *threads, const pc_profile *profile)
{
	const pc_value_column *goroutines = measure_find(profile, "goroutines");
	SCOPED(map) rows = {0}; // plus one
	for (uint32_t i = 0; goroutines && i < profile->sample_count; i++) {
		const pc_sample_row *sample = &profile->samples[i];
		if (goroutines->amounts[i] <= 0)
			continue;
		const char *state = sample_label(profile, sample, PC_LABEL_STATE);
		uint64_t id = goroutine_id(profile, sample);
		struct dumped_thread goroutine = {profile->threads[sample->thread].process,
		                                  true,
		                                  id,
		                                  NULL,
		                                  sample->stack,
		                                  state ? state : "in an unknown state",
		                                  .count = id ? 1 : goroutines->amounts[i]};
		struct map_slot *slot = map_insert(&rows, hash_mix(hash_mix(0, goroutine.process), id));
		if (id && slot->number) {
			threads->items[slot->number - 1] = goroutine;
			continue;
		}
		vec_push(threads, goroutine);
		slot->number = threads->count;
	}
}

// Whether the C library's frames, or the language's, at the stack's end include one with such a name.
static bool ends_in(const struct functions *functions, uint32_t stack, const char *pattern)
{
	for (struct stack_walk walk = {functions, stack}; stack_walk_next(&walk);) {
		const struct function *function = &functions->items[walk.function];
		if (text_matches(function->name, pattern))
			return true;
		if (function_role(function) != ROLE_RUNTIME && !function->is_unnamed)
			break;
	}
	return false;
}

static void describe_sleep(struct dumped_thread *thread, const struct functions *functions,
                           const struct sleeper *then)
{
	thread->state = then->state;
	if (!then->futex_addr)
		return;
	// Newer C libraries wait for a state's small number, and not for the thread's id.
	enum {
		LAST_JOIN_STATE = 3
	};
	bool is_mutex = ends_in(functions, thread->stack, "*pthread_mutex_*lock*");
	if (is_mutex) {
		thread->mutex_addr = then->futex_addr;
		thread->awaited_id = then->mutex_owner;
	} else if (ends_in(functions, thread->stack, "*pthread_*join*") && then->joined_tid > LAST_JOIN_STATE) {
		thread->awaited_id = then->joined_tid;
	}
	// Threads are read one after another, so a cycle counts only if a second look finds each part unchanged.
	struct sleeper now;
	thread->waits_for_good =
		thread->awaited_id && !then->has_timeout &&
		sleeper_read(functions->profile->processes[thread->process].pid, thread->id, &now) &&
		now.futex_addr == then->futex_addr &&
		(is_mutex ? now.mutex_owner : now.joined_tid) == thread->awaited_id;
}

static void link_waiters(struct dumped_threads *threads, const pc_profile *profile,
                         const struct map *sleepers)
{
	SCOPED(map) by_inner_id = {0};
	SCOPED(map) by_shared_id = {0}; // those outside containers, whom other processes know by the same id
	vec_each (thread, threads) {
		uint64_t inner_id = thread_inner_id(profile->processes[thread->process].pid, thread->id);
		map_insert(&by_inner_id, (uint64_t)thread->process << 32 | inner_id)->pointer = thread;
		if (inner_id == thread->id)
			map_insert(&by_shared_id, inner_id)->pointer = thread;
	}
	vec_each (thread, threads) {
		if (!thread->awaited_id)
			continue;
		const struct sleeper *sleeper = map_pointer(sleepers, thread->id);
		thread->awaited = map_pointer(&by_inner_id, (uint64_t)thread->process << 32 | thread->awaited_id);
		if (!thread->awaited && sleeper->is_shared && map_find(&by_shared_id, thread->id))
			thread->awaited = map_pointer(&by_shared_id, thread->awaited_id);
	}
}

static bool is_in_cycle(const struct dumped_thread *start, size_t most_steps)
{
	const struct dumped_thread *thread = start;
	for (size_t i = 0; i < most_steps && thread && thread->waits_for_good; i++)
		if ((thread = thread->awaited) == start)
			return true;
	return false;
}

void dumped_threads_init(struct dumped_threads *threads, const struct functions *functions,
                         const struct map *sleepers)
{
	const pc_profile *profile = functions->profile;
	*threads = (struct dumped_threads){0};
	add_threads(threads, profile);
	drop_passing_threads(threads, profile);
	SCOPED(wait_finder) finder;
	wait_finder_init(&finder, functions);
	vec_each (thread, threads) {
		if (!text_equal(thread->state, "sleeping"))
			continue;
		thread->kind = wait_find(&finder, thread->stack).kind;
		const struct sleeper *sleeper = map_pointer(sleepers, thread->id);
		if (sleeper)
			describe_sleep(thread, functions, sleeper);
	}
	// Before the threads point to each other, as adding moves them.
	struct dumped_threads native = *threads;
	add_goroutines(threads, profile);
	native.items = threads->items;
	link_waiters(&native, profile, sleepers);
	vec_each (thread, &native)
		thread->is_deadlocked = is_in_cycle(thread, native.count);
}

void dumped_threads_deinit(struct dumped_threads *threads)
{
	vec_deinit(threads);
}
