#include "sampler/sampler.h"

#include "base/text.h"
#include "os/thread.h"
#include "sampler/stack_reader.h"

// Threads that have long been idle take turns, this many to a tick, so that thousands cost little.
enum {
	IDLE_AFTER_TICKS = 50,
	IDLE_TURNS_PER_TICK = 16
};
// A long wait goes out in pieces, so that each window of a continuous recording gets its part.
static const uint64_t longest_piece_ns = 100 * NS_PER_MS;
static const uint64_t coarse_stack_life_ns = 30 * NS_PER_MS;

struct thread_state {
	struct sampled_thread about;
	char *name;
	struct thread_status status;
	uint64_t inspected_ns;
	uint64_t counted_cpu_ns; // what its samples so far add up to, from where its clock began
	unsigned idle_ticks;
	bool wants_wait_stack, is_removed;
	pc_frame unseen; // for the CPU time that no stack has carried when it ends
	// The latest stack, and the waiting time that has gathered on it.
	VEC(pc_frame) frames;
	bool is_truncated, is_wait_stack;
	uint64_t stack_ns, stack_cpu_ns, blocked_ns, preempted_ns;
};

struct sampler {
	const pc_recording *recording;
	pc_sink *sink;
	const struct sampler_system *system;
	void *self;
	VEC(struct thread_state *) threads;
	struct map by_tid;
	uint64_t interval_ns, next_tick_ns, tick_count;
	size_t idle_count;
	bool is_paused, has_coarse_clocks;
	pc_frame not_sampled, unknown_wait, preempted;
	struct stack_reader reader;
	pc_frame frames[PC_MAX_FRAMES];
};

static struct thread_state *state_of(struct sampled_thread *thread)
{
	return CONTAINER_OF(thread, struct thread_state, about);
}

static void emit(struct sampler *sampler, const pc_event *event)
{
	sampler->sink->emit(sampler->sink, event);
}

static pc_sample_event sample_on(const struct thread_state *thread, const pc_frame *frames, size_t count,
                                 bool is_truncated)
{
	return (pc_sample_event){PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, clock_now_ns()),
	                         is_truncated ? PC_SAMPLE_TRUNCATED : 0,
	                         .pid = thread->about.pid,
	                         .tid = thread->about.tid,
	                         .frames = frames,
	                         .frame_count = (uint32_t)count};
}

static void emit_wait(struct sampler *sampler, pc_sample_event sample, const char *state, uint64_t *wait_ns)
{
	sample.off_cpu_ns = (int64_t)*wait_ns;
	sample.labels = &(pc_label){PC_LABEL_STATE, state};
	sample.label_count = 1;
	if (*wait_ns)
		emit(sampler, &sample.header);
	*wait_ns = 0;
}

// The first of a thread's frames is always [preempted], and only that kind of wait includes it.
static void emit_waits(struct sampler *sampler, struct thread_state *thread)
{
	const pc_frame *frames = thread->frames.items;
	size_t count = thread->frames.count;
	emit_wait(sampler,
	          thread->is_wait_stack ? sample_on(thread, frames + 1, count - 1, thread->is_truncated)
	                                : sample_on(thread, &sampler->unknown_wait, 1, false),
	          "blocked", &thread->blocked_ns);
	emit_wait(sampler, sample_on(thread, frames, count, thread->is_truncated), "preempted",
	          &thread->preempted_ns);
}

static uint64_t take_cpu_time(struct thread_state *thread)
{
	uint64_t owed_ns = thread->status.cpu_ns - MIN(thread->counted_cpu_ns, thread->status.cpu_ns);
	thread->counted_cpu_ns += owed_ns;
	return owed_ns;
}

static uint32_t walk_stack(struct sampler *sampler, struct sampled_thread *thread, const pc_walk *registers,
                           pc_walk *walk)
{
	pc_walk start = *registers;
	start.pid = thread->pid;
	start.tid = thread->tid;
	start.time_ns = clock_now_ns();
	start.flags |= PC_WALK_THREAD_STILL;
	start.frames = sampler->frames;
	start.frame_count = 0;
	start.frame_capacity = PC_MAX_FRAMES - 1;
	stack_reader_begin(&sampler->reader, thread, &start);
	// Each walk may get further, and so reach another mapping that is out of date.
	enum {
		MOST_WALKS = 3
	};
	for (unsigned tries = 1;; tries++) {
		*walk = start;
		uint32_t result = sampler->sink->unwind(sampler->sink, walk);
		if (tries == MOST_WALKS ||
		    !sampler->system->update_mappings(sampler->self, thread, walk->frames, walk->frame_count,
		                                      result == PC_WALK_STUCK))
			return result;
	}
}

static void keep_stack(struct sampler *sampler, struct thread_state *thread, const pc_frame *frames,
                       uint32_t count, bool is_truncated, uint64_t cpu_ns)
{
	// What has gathered without a stack belongs to this one.
	if (thread->is_wait_stack || !thread->wants_wait_stack)
		emit_waits(sampler, thread);
	vec_resize(&thread->frames, count + 1);
	copy_bytes(thread->frames.items + 1, frames, count * sizeof(pc_frame));
	thread->is_truncated = is_truncated;
	thread->is_wait_stack = thread->wants_wait_stack;
	thread->stack_ns = clock_now_ns();
	thread->stack_cpu_ns = cpu_ns;
	if (thread->is_wait_stack || sampler->is_paused)
		return;
	pc_sample_event sample = sample_on(thread, frames, count, is_truncated);
	sample.count = 1;
	sample.cpu_ns = (int64_t)(cpu_ns - MIN(thread->counted_cpu_ns, cpu_ns));
	thread->counted_cpu_ns += (uint64_t)sample.cpu_ns;
	emit(sampler, &sample.header);
}

uint32_t sampler_take_stack(struct sampler *sampler, struct sampled_thread *about, const pc_walk *registers,
                            bool is_paused)
{
	struct thread_state *thread = state_of(about);
	pc_walk walk;
	uint32_t result = walk_stack(sampler, about, registers, &walk);
	// A paused thread's clock is exact, and a running one's lags.
	struct thread_status now = sampler->system->inspect(sampler->self, about, thread->status);
	if (is_paused || (now.activity == THREAD_BLOCKED && now.cpu_ns == thread->status.cpu_ns))
		keep_stack(sampler, thread, walk.frames, walk.frame_count, result != PC_WALK_COMPLETE,
		           now.activity == THREAD_GONE ? thread->status.cpu_ns : now.cpu_ns);
	return result;
}

void sampler_take_label(struct sampler *sampler, struct sampled_thread *about, pc_frame label)
{
	struct thread_state *thread = state_of(about);
	thread->unseen = label;
	keep_stack(sampler, thread, &label, 1, false, thread->status.cpu_ns);
}

// Time off the CPU is what the thread's own clock did not count. It gathers while the thread is seen to
// wait. A running thread's clock lags, so there the last look is kept until the clock has caught up.
static void count_wait(struct sampler *sampler, struct thread_state *thread, struct thread_status last,
                       uint64_t now_ns)
{
	struct thread_status now = thread->status;
	uint64_t ran_ns = now.cpu_ns - MIN(last.cpu_ns, now.cpu_ns);
	thread->inspected_ns += ran_ns;
	if (now.activity == THREAD_RUNNING && last.activity != THREAD_BLOCKED)
		return;
	uint64_t wait_ns = now_ns - MIN(thread->inspected_ns, now_ns);
	thread->inspected_ns += wait_ns;
	*(last.activity == THREAD_BLOCKED ? &thread->blocked_ns : &thread->preempted_ns) += wait_ns;
	bool has_moved = now.cpu_ns != thread->stack_cpu_ns;
	if ((has_moved && thread->is_wait_stack) || thread->blocked_ns + thread->preempted_ns >= longest_piece_ns)
		emit_waits(sampler, thread);
	thread->is_wait_stack &= !has_moved;
}

static void visit(struct sampler *sampler, struct thread_state *thread, uint64_t now_ns)
{
	struct thread_status last = thread->status,
						 now = sampler->system->inspect(sampler->self, &thread->about, last);
	if (now.activity == THREAD_GONE) {
		sampler_remove_thread(sampler, &thread->about);
		return;
	}
	thread->status = now;
	bool is_idle = now.activity == THREAD_BLOCKED && now.cpu_ns == last.cpu_ns;
	thread->idle_ticks = is_idle ? MIN(thread->idle_ticks + 1, IDLE_AFTER_TICKS) : 0;
	if (sampler->recording->off_cpu)
		count_wait(sampler, thread, last, now_ns);
	bool is_stale = sampler->has_coarse_clocks && now_ns - thread->stack_ns > coarse_stack_life_ns;
	bool wants_wait_stack =
		sampler->recording->off_cpu && now.activity == THREAD_BLOCKED && (!thread->is_wait_stack || is_stale);
	if (now.activity == THREAD_RUNNING || wants_wait_stack) {
		thread->wants_wait_stack = wants_wait_stack;
		sampler->system->request_stack(sampler->self, &thread->about, wants_wait_stack);
	}
}

static void free_removed(struct sampler *sampler)
{
	size_t kept_count = 0;
	vec_each (entry, &sampler->threads) {
		struct thread_state *thread = *entry;
		if (!thread->is_removed) {
			sampler->threads.items[kept_count++] = thread;
			continue;
		}
		vec_deinit(&thread->frames);
		free(thread->name);
		free(thread);
	}
	sampler->threads.count = kept_count;
}

static void tick(struct sampler *sampler)
{
	size_t stride = sampler->idle_count / IDLE_TURNS_PER_TICK + 1;
	sampler->idle_count = 0;
	sampler->tick_count++;
	// By index, since the primitives may add threads.
	for (size_t i = 0; i < sampler->threads.count; i++) {
		struct thread_state *thread = sampler->threads.items[i];
		bool is_idle = thread->idle_ticks == IDLE_AFTER_TICKS;
		sampler->idle_count += is_idle;
		if (!thread->is_removed && (!is_idle || (sampler->tick_count + i) % stride == 0))
			visit(sampler, thread, clock_now_ns());
	}
}

// Ticks wander by up to a quarter of the interval, so that they do not fall in step with a periodic
// program. After a slow tick, the targets get at least half an interval to themselves.
static void plan_tick(struct sampler *sampler)
{
	uint64_t half_ns = sampler->interval_ns / 2, wander_ns = hash_mix(1, sampler->tick_count) % (half_ns + 1);
	uint64_t earliest_ns = clock_now_ns() + half_ns;
	sampler->next_tick_ns =
		MAX(sampler->next_tick_ns + sampler->interval_ns - half_ns / 2 + wander_ns, earliest_ns);
}

uint32_t sampler_poll(struct sampler *sampler, uint64_t timeout_ns)
{
	uint64_t now_ns = clock_now_ns(), end_ns = now_ns + timeout_ns;
	for (bool goes_on = true; goes_on; goes_on &= (now_ns = clock_now_ns()) < end_ns) {
		if (!sampler->is_paused && now_ns >= sampler->next_tick_ns) {
			tick(sampler);
			plan_tick(sampler);
			now_ns = clock_now_ns();
		}
		uint64_t until_ns = sampler->is_paused ? end_ns : MIN(sampler->next_tick_ns, end_ns);
		goes_on =
			sampler->system->wait(sampler->self, until_ns - MIN(until_ns, now_ns)) && sampler->by_tid.count;
	}
	free_removed(sampler);
	sampler->sink->advance(sampler->sink, clock_now_ns());
	return sampler->by_tid.count ? PC_POLL_MORE : PC_POLL_DONE;
}

void sampler_distrust_clocks(struct sampler *sampler)
{
	sampler->has_coarse_clocks = true;
}

void sampler_set_paused(struct sampler *sampler, bool is_paused)
{
	sampler->is_paused = is_paused;
	vec_each (entry, &sampler->threads) {
		struct thread_state *thread = *entry;
		if (thread->is_removed)
			continue;
		emit_waits(sampler, thread);
		struct thread_status now = sampler->system->inspect(sampler->self, &thread->about, thread->status);
		thread->status = now.activity == THREAD_GONE ? thread->status : now;
		thread->inspected_ns = clock_now_ns();
		take_cpu_time(thread);
	}
}

void sampler_add_process(struct sampler *sampler, uint32_t change, uint64_t pid, const char *name,
                         const char *arguments)
{
	for (size_t i = 0; change != PC_CHANGE_NAME && i < sampler->threads.count; i++)
		if (sampler->threads.items[i]->about.pid == pid)
			sampler_remove_thread(sampler, &sampler->threads.items[i]->about);
	emit(sampler, &(pc_process_event){PC_EVENT(pc_process_event, PC_EVENT_PROCESS, clock_now_ns()), change,
	                                  pid, .name = name, .arguments = arguments}
	                   .header);
}

void sampler_remove_process(struct sampler *sampler, uint64_t pid)
{
	sampler_add_process(sampler, PC_CHANGE_END, pid, NULL, NULL);
}

static void emit_thread(struct sampler *sampler, const struct thread_state *thread, uint32_t change)
{
	emit(sampler, &(pc_thread_event){PC_EVENT(pc_thread_event, PC_EVENT_THREAD, clock_now_ns()), change,
	                                 thread->about.pid, thread->about.tid, thread->name}
	                   .header);
}

struct sampled_thread *sampler_add_thread(struct sampler *sampler, uint32_t change, uint64_t pid,
                                          uint64_t tid, void *handle, uint64_t cpu_ns)
{
	struct sampled_thread *same_id = sampler_find_thread(sampler, tid);
	if (same_id)
		sampler_remove_thread(sampler, same_id);
	struct thread_state *thread = NEW(struct thread_state);
	*thread =
		(struct thread_state){{pid, tid, handle}, .status = {THREAD_RUNNING, cpu_ns}, clock_now_ns(), cpu_ns};
	thread->unseen = sampler->not_sampled;
	vec_push(&thread->frames, sampler->preempted);
	vec_push(&sampler->threads, thread);
	map_insert(&sampler->by_tid, tid)->pointer = thread;
	emit_thread(sampler, thread, change);
	return &thread->about;
}

void sampler_name_thread(struct sampler *sampler, struct sampled_thread *about, const char *name)
{
	struct thread_state *thread = state_of(about);
	if (!name || !*name || text_equal(thread->name, name))
		return;
	free(thread->name);
	thread->name = text_copy(name);
	emit_thread(sampler, thread, PC_CHANGE_NAME);
}

// Emits what no stack has carried yet. In a storm of short threads that is most of the time.
static void settle(struct sampler *sampler, struct thread_state *thread)
{
	thread->is_removed = true;
	map_remove(&sampler->by_tid, thread->about.tid);
	struct thread_status last = thread->status,
						 now = sampler->system->inspect(sampler->self, &thread->about, last);
	thread->status =
		(struct thread_status){THREAD_BLOCKED, now.activity == THREAD_GONE ? last.cpu_ns : now.cpu_ns};
	if (sampler->recording->off_cpu && !sampler->is_paused)
		count_wait(sampler, thread, last, clock_now_ns());
	emit_waits(sampler, thread);
	pc_sample_event rest = sample_on(thread, &thread->unseen, 1, false);
	rest.cpu_ns = (int64_t)take_cpu_time(thread);
	if (!sampler->is_paused && rest.cpu_ns > 0)
		emit(sampler, &rest.header);
	if (sampler->system->release)
		sampler->system->release(sampler->self, &thread->about);
}

void sampler_remove_thread(struct sampler *sampler, struct sampled_thread *about)
{
	struct thread_state *thread = state_of(about);
	if (thread->is_removed)
		return;
	settle(sampler, thread);
	emit_thread(sampler, thread, PC_CHANGE_END);
}

struct sampled_thread *sampler_find_thread(const struct sampler *sampler, uint64_t tid)
{
	struct thread_state *thread = map_pointer(&sampler->by_tid, tid);
	return thread ? &thread->about : NULL;
}

struct sampler *sampler_create(const pc_recording *recording, const struct sampler_system *system, void *self,
                               const char *method)
{
	struct sampler *sampler = NEW(struct sampler);
	sampler->recording = recording;
	sampler->sink = recording->sink;
	sampler->system = sampler->reader.system = system;
	sampler->self = sampler->reader.self = self;
	sampler->interval_ns = NS_PER_SECOND / MAX(recording->rate_hz, 1);
	sampler->not_sampled = pc_named_frame(sampler->sink, "[not sampled]", PC_CATEGORY_OTHER);
	sampler->unknown_wait = pc_named_frame(sampler->sink, "[too short to catch]", PC_CATEGORY_OTHER);
	sampler->preempted = pc_named_frame(sampler->sink, "[preempted]", PC_CATEGORY_OTHER);
	emit(sampler,
	     &(pc_metadata_event){PC_EVENT(pc_metadata_event, PC_EVENT_METADATA, 0), PC_META_METHOD, method}
	          .header);
	return sampler;
}

void sampler_destroy(struct sampler *sampler)
{
	if (!sampler)
		return;
	vec_each (thread, &sampler->threads)
		if (!(*thread)->is_removed)
			settle(sampler, *thread);
	free_removed(sampler);
	vec_deinit(&sampler->threads);
	map_deinit(&sampler->by_tid);
	free(sampler);
}
