#include "holdings.h"

static bool has_row_in(const struct holding *holding, const struct window *window)
{
	return window->number && holding->window_number == window->number;
}

static void release_one(struct holding *holding, uint64_t time_ns, struct window *window)
{
	if (holding && has_row_in(holding, window))
		window_set_held_time(window, holding->row, time_ns);
	holding_destroy(holding);
}

void holdings_add(struct task *process, const union event *sample, const struct window *window, size_t row)
{
	struct map_slot *slot = map_insert(&process->holdings, sample->sample.held_address);
	holding_destroy(slot->pointer);
	struct holding holding = {event_copy(sample), window ? window->number : 0, row};
	slot->pointer = mem_copy(&holding, sizeof holding);
}

void holdings_release(struct task *process, const pc_release_event *release, struct window *window)
{
	if (release->held_address) {
		release_one(map_pointer(&process->holdings, release->held_address), release->header.time_ns, window);
		map_remove(&process->holdings, release->held_address);
		return;
	}
	map_each (slot, &process->holdings)
		release_one(slot->pointer, release->header.time_ns, window);
	map_deinit(&process->holdings);
}

// A row for what has been held since before the window, with no weight yet. Its thread may be long gone.
static size_t add_empty_row(struct tasks *tasks, struct task *process, pc_sample_event sample,
                            struct window *window, const struct spaces *spaces)
{
	const struct task *thread = map_pointer(&process->threads, sample.tid);
	sample.count = sample.cpu_ns = sample.off_cpu_ns = sample.value_count = 0;
	window->has_late_samples = true;
	thread = thread ? thread : tasks_thread_of(tasks, process, process->id);
	return window_add_sample(window, &sample, thread->serial, spaces);
}

void holdings_add_levels(struct tasks *tasks, struct window *window, const struct spaces *spaces)
{
	for (size_t i = 0; i < tasks->all.count; i++) {
		struct task *process = tasks->all.items[i];
		if (process->end_ns < window->start_ns)
			continue;
		map_each (slot, &process->holdings) {
			const struct holding *holding = slot->pointer;
			const pc_sample_event *sample = &holding->sample->sample;
			window_add_levels(window, sample,
			                  has_row_in(holding, window)
			                      ? holding->row
			                      : add_empty_row(tasks, process, *sample, window, spaces));
		}
	}
}

static bool is_alike(const pc_sample_event *a, const pc_sample_event *b)
{
	bool is_same = a->flags == b->flags && a->frame_count == b->frame_count &&
	               a->value_count == b->value_count &&
	               (!a->frame_count || memcmp(a->frames, b->frames, a->frame_count * sizeof *a->frames) == 0);
	for (size_t i = 0; is_same && i < a->value_count; i++)
		is_same = strcmp(a->values[i].name, b->values[i].name) == 0;
	return is_same;
}

void holdings_count(struct task *process, const union event *event)
{
	const pc_sample_event *sample = &event->sample;
	uint64_t key = hash_bytes(0, sample->frames, sample->frame_count * sizeof *sample->frames);
	union event *total;
	while ((total = map_pointer(&process->totals, key)) && !is_alike(&total->sample, sample))
		key++;
	for (size_t i = 0; total && i < sample->value_count; i++) {
		pc_value *value = (pc_value *)&total->sample.values[i]; // the copy's own
		value->amount = add_saturating(value->amount, sample->values[i].amount);
	}
	if (!total) {
		total = map_insert(&process->totals, key)->pointer = event_copy(event);
		total->sample.label_count = 0;
	}
}

void holdings_add_totals(struct tasks *tasks, struct window *window, const struct spaces *spaces)
{
	for (size_t i = 0; i < tasks->all.count; i++) {
		struct task *process = tasks->all.items[i];
		if (process->end_ns >= window->start_ns)
			map_each (slot, &process->totals)
				window_add_sample(window, slot->pointer, tasks_thread_of(tasks, process, process->id)->serial,
				                  spaces);
	}
}
