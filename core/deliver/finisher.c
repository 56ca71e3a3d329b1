#include "finisher.h"

// Enough to ride out a slow first window, and few enough to bound memory.
enum {
	MOST_WAITING = 8
};

static bool is_busy(void *context)
{
	struct finisher *finisher = context;
	LOCKED(&finisher->mutex);
	return finisher->waiting.count >= MOST_WAITING;
}

static void take_window(void *context, struct window *window)
{
	struct finisher *finisher = context;
	LOCKED(&finisher->mutex);
	vec_push(&finisher->waiting, window);
	condition_wake_all(&finisher->changed);
}

static struct window *next_window(struct finisher *finisher)
{
	LOCKED(&finisher->mutex);
	while (!finisher->waiting.count && !finisher->is_stopping)
		condition_wait(&finisher->changed, &finisher->mutex);
	if (!finisher->waiting.count)
		return NULL;
	struct window *window = finisher->waiting.items[0];
	memmove(finisher->waiting.items, finisher->waiting.items + 1, --finisher->waiting.count * sizeof window);
	return window;
}

static void run(void *context)
{
	struct finisher *finisher = context;
	bool has_shown_notes = false;
	for (struct window *window; (window = next_window(finisher));) {
		struct profile *profile = profile_create(finisher->maker, window);
		// Each profile keeps its notes. A log needs the usual ones only once, but every loss.
		if (!profile->is_outside_range && (!has_shown_notes || profile->table.lost_count))
			outputs_print_notes(finisher->maker->log, &profile->table);
		has_shown_notes |= !profile->is_outside_range;
		outputs_write(finisher->destinations, profile);
		profile_destroy(profile);
		symbols_trim(finisher->maker->code);
	}
}

static void deinit(struct finisher *finisher)
{
	vec_deinit(&finisher->waiting);
	condition_deinit(&finisher->changed);
	mutex_deinit(&finisher->mutex);
	finisher->destinations = NULL;
}

bool finisher_start(struct finisher *finisher, struct destinations *destinations,
                    const struct profile_maker *maker, struct timeline_plan *plan, pc_error *error)
{
	*finisher = (struct finisher){destinations, maker};
	mutex_init(&finisher->mutex);
	condition_init(&finisher->changed);
	plan->is_busy = is_busy;
	plan->take_window = take_window;
	plan->context = finisher;
	if (thread_start(&finisher->thread, "finisher", run, finisher, error))
		return true;
	deinit(finisher);
	return false;
}

void finisher_stop(struct finisher *finisher)
{
	if (!finisher->destinations)
		return;
	mutex_lock(&finisher->mutex);
	finisher->is_stopping = true;
	condition_wake_all(&finisher->changed);
	mutex_unlock(&finisher->mutex);
	thread_join(&finisher->thread);
	deinit(finisher);
}
