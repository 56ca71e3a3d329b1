#include "intervals.h"

// False if the recording ends first.
static bool await_time(struct intervals *intervals, uint64_t time_ns)
{
	LOCKED(&intervals->mutex);
	for (uint64_t now_ns; !intervals->is_ending && (now_ns = clock_now_ns()) < time_ns;)
		condition_wait_for(&intervals->changed, &intervals->mutex, time_ns - now_ns);
	return !intervals->is_ending;
}

static void take_turns(void *context)
{
	struct taker *taker = context;
	struct intervals *intervals = taker->intervals;
	for (;; taker->next_number += COUNT_OF(intervals->takers)) {
		uint64_t start_ns = intervals->start_ns + taker->next_number * intervals->length_ns;
		if (!await_time(intervals, start_ns))
			return;
		// Looking up symbols may have taken part of this turn, or all of it.
		uint64_t late_ns = clock_now_ns() - start_ns;
		if (late_ns > intervals->length_ns / 2)
			continue;
		pc_error ended;
		const pc_profile *profile =
			intervals->host->capture_profile(intervals->host, intervals->length_ns - late_ns, &ended);
		if (!profile)
			return;
		LOCKED(&intervals->mutex);
		vec_push(&intervals->finished, profile);
	}
}

void intervals_init(struct intervals *intervals, const pc_host *host, uint64_t length_ns)
{
	*intervals = (struct intervals){host, .length_ns = length_ns};
	mutex_init(&intervals->mutex);
	condition_init(&intervals->changed);
}

bool intervals_start(struct intervals *intervals, pc_error *error)
{
	intervals->start_ns = clock_now_ns();

	for (size_t i = 0; i < COUNT_OF(intervals->takers); i++) {
		struct taker *taker = &intervals->takers[i];
		*taker = (struct taker){intervals, i};
		if (!(taker->is_running = thread_start(&taker->thread, "capture", take_turns, taker, error)))
			return false;
	}
	return true;
}

const pc_profile *intervals_take(struct intervals *intervals)
{
	LOCKED(&intervals->mutex);
	if (!intervals->finished.count)
		return NULL;
	const pc_profile **queue = intervals->finished.items, *oldest = queue[0];
	memmove(queue, queue + 1, --intervals->finished.count * sizeof(const pc_profile *));
	return oldest;
}

void intervals_finish(struct intervals *intervals)
{
	mutex_lock(&intervals->mutex);
	intervals->is_ending = true;
	condition_wake_all(&intervals->changed);
	mutex_unlock(&intervals->mutex);
	for (struct taker *taker = intervals->takers; taker < intervals->takers + COUNT_OF(intervals->takers);
	     taker++) {
		if (taker->is_running)
			thread_join(&taker->thread);
		taker->is_running = false;
	}
}

void intervals_deinit(struct intervals *intervals)
{
	intervals_finish(intervals);
	vec_each (profile, &intervals->finished)
		intervals->host->release_profile(intervals->host, *profile);
	vec_deinit(&intervals->finished);
	condition_deinit(&intervals->changed);
	mutex_deinit(&intervals->mutex);
}
