// The result starts at --from and ends at --to, so that a share of its duration is still true.
#include "profile.h"

struct range {
	uint64_t from_ns, to_ns;
};

static bool holds(struct range range, uint64_t time_ns)
{
	return range.from_ns <= time_ns && time_ns < range.to_ns;
}

static void move_span(struct range range, uint64_t *start_ns, uint64_t *end_ns)
{
	*start_ns = time_since(MIN(*start_ns, range.to_ns), range.from_ns);
	*end_ns = *end_ns > range.to_ns ? PC_NO_TIME : time_since(*end_ns, range.from_ns);
}

static void cut_samples(struct window *window, struct range range)
{
	struct column *waits = &window->columns.items[COLUMN_OFF_CPU];
	for (size_t row = 0; row < window->samples.count; row++) {
		// A wait ends at its sample's time, and keeps the part that lies in the range.
		pc_sample_row *sample = &window->samples.items[row];
		uint64_t wait_ns = waits->is_present ? (uint64_t)MAX(waits->amounts.items[row], 0) : 0;
		uint64_t start_ns = MAX(time_since(sample->time_ns, wait_ns), range.from_ns),
				 end_ns = MIN(sample->time_ns, range.to_ns);
		if (wait_ns ? start_ns >= end_ns : !holds(range, sample->time_ns))
			sample->thread = PC_NO_ROW;
		else if (wait_ns)
			waits->amounts.items[row] = (int64_t)(end_ns - start_ns);
		sample->time_ns = time_since(end_ns, range.from_ns);
	}
}

static void cut_markers(struct window *window, struct range range)
{
	size_t kept_count = 0;
	vec_each (marker, &window->markers) {
		if (marker->end_ns < range.from_ns || marker->start_ns >= range.to_ns)
			continue;
		marker->end_ns = MIN(marker->end_ns, range.to_ns);
		move_span(range, &marker->start_ns, &marker->end_ns);
		window->markers.items[kept_count++] = *marker;
	}
	window->markers.count = kept_count;
}

static void cut_counters(struct profile *profile, struct range range)
{
	size_t kept_count = 0;
	vec_each (counter, &profile->counters) {
		pc_counter_point *points = (pc_counter_point *)counter->points; // the window's own
		uint32_t count = 0;
		for (uint32_t i = 0; i < counter->point_count; i++)
			if (holds(range, points[i].time_ns))
				points[count++] = (pc_counter_point){points[i].time_ns - range.from_ns, points[i].level};
		counter->point_count = count;
		if (count)
			profile->counters.items[kept_count++] = *counter;
	}
	profile->counters.count = kept_count;
}

void profile_cut_to_range(struct profile *profile)
{
	struct window *window = profile->window;
	const struct profile_plan *plan = profile->plan;
	if (!plan->from_ns && !plan->to_ns)
		return;
	if (!window->has_timeline) {
		window_add_note(window, "--from and --to were not applied: these samples have no times");
		return;
	}
	// Both count from the start of the recording, and a window's times from its own.
	struct range range = {time_since(plan->from_ns, window->offset_ns),
	                      time_since(plan->to_ns ? plan->to_ns : PC_NO_TIME, window->offset_ns)};
	profile->is_outside_range = !range.to_ns || range.from_ns >= window->facts.duration_ns;
	cut_samples(window, range);
	cut_markers(window, range);
	cut_counters(profile, range);
	vec_each (process, &profile->processes)
		move_span(range, &process->start_ns, &process->end_ns);
	vec_each (thread, &profile->threads)
		move_span(range, &thread->start_ns, &thread->end_ns);
	struct facts *facts = &window->facts;
	facts->duration_ns = time_since(MIN(facts->duration_ns, range.to_ns), range.from_ns);
	facts->unix_time_ns += facts->unix_time_ns ? range.from_ns : 0;
}
