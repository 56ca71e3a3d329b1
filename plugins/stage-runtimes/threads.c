#include "threads.h"

#include <errno.h>
#include <signal.h>

enum {
	SWEEP_SIZE = 1024
};

struct walked_thread {
	uint64_t name_hash;
	VEC(const pc_location *) locations;
};

static bool is_alive(uint64_t tid)
{
	return kill((pid_t)tid, 0) == 0 || errno != ESRCH;
}

static struct walked_thread *thread_of(struct threads *threads, const pc_walk *walk)
{
	struct map_slot *slot = map_insert(&threads->by_tid, walk->tid ? walk->tid : walk->pid);
	if (!slot->pointer)
		slot->pointer = NEW(struct walked_thread);
	return slot->pointer;
}

static void thread_destroy(struct walked_thread *thread)
{
	vec_deinit(&thread->locations);
	free(thread);
}

void threads_keep_stack(struct threads *threads, const pc_walk *walk)
{
	struct walked_thread *thread = thread_of(threads, walk);
	thread->locations.count = 0;
	for (size_t i = 0; i < walk->frame_count; i++)
		if (walk->frames[i].kind == PC_FRAME_LOCATION)
			vec_push(&thread->locations, walk->frames[i].location);
}

void threads_set_name(struct threads *threads, const pc_walk *walk, const char *name)
{
	struct walked_thread *thread = thread_of(threads, walk);
	uint64_t hash = hash_text(0, name);
	// With no time, so that it does not get ahead of the sample that is being walked.
	pc_thread_event event = {PC_EVENT(pc_thread_event, PC_EVENT_THREAD, 0), PC_CHANGE_NAME, walk->pid,
	                         walk->tid, name};
	// The name of a thread that has ended may have been read from its successor.
	if (walk->tid && hash != thread->name_hash && is_alive(walk->tid))
		threads->sink->emit(threads->sink, &event.header);
	thread->name_hash = hash;
}

void threads_release_later(struct threads *threads, const pc_location *location)
{
	vec_push(&threads->released, location);
}

static void forget_ended(struct threads *threads)
{
	struct map living = {0};
	map_each (slot, &threads->by_tid) {
		if (!is_alive(slot->key))
			thread_destroy(slot->pointer);
		else
			map_insert(&living, slot->key)->pointer = slot->pointer;
	}
	map_deinit(&threads->by_tid);
	threads->by_tid = living;
	threads->count_after_sweep = living.count;
}

static void release_unused(struct threads *threads)
{
	SCOPED(map) in_use = {0};
	map_each (slot, &threads->by_tid)
		vec_each (location, &((struct walked_thread *)slot->pointer)->locations)
			map_insert(&in_use, (uintptr_t)*location);
	size_t kept = 0;
	vec_each (location, &threads->released) {
		if (map_find(&in_use, (uintptr_t)*location))
			threads->released.items[kept++] = *location;
		else
			threads->sink->release_location(threads->sink, *location);
	}
	threads->released.count = threads->released_after_sweep = kept;
}

void threads_tidy(struct threads *threads)
{
	if (threads->released.count < threads->released_after_sweep + SWEEP_SIZE &&
	    threads->by_tid.count < threads->count_after_sweep + SWEEP_SIZE)
		return;
	// In this order, since the backend may not yet have emitted the last wait of a thread that has ended.
	release_unused(threads);
	forget_ended(threads);
}

void threads_deinit(struct threads *threads)
{
	map_each (slot, &threads->by_tid)
		thread_destroy(slot->pointer);
	map_deinit(&threads->by_tid);
	release_unused(threads);
	vec_deinit(&threads->released);
}
