#include "pauses.h"

void pauses_init(struct pauses *pauses)
{
	*pauses = (struct pauses){0};
	mutex_init(&pauses->mutex);
}

void pauses_deinit(struct pauses *pauses)
{
	vec_deinit(&pauses->coming);
	vec_deinit(&pauses->requested);
	mutex_deinit(&pauses->mutex);
}

void pauses_request(struct pauses *pauses, uint64_t time_ns, bool is_paused)
{
	LOCKED(&pauses->mutex);
	vec_push(&pauses->requested, (struct pause){time_ns, is_paused});
}

static int compare_pauses(const void *a, const void *b)
{
	return COMPARE(((const struct pause *)a)->time_ns, ((const struct pause *)b)->time_ns);
}

void pauses_take_requests(struct pauses *pauses)
{
	LOCKED(&pauses->mutex);
	vec_each (pause, &pauses->requested) {
		vec_push(&pauses->coming, *pause);
		pauses->was_ever_paused |= pause->is_paused;
	}
	if (pauses->requested.count)
		vec_sort(&pauses->coming, compare_pauses);
	pauses->requested.count = 0;
}

// A backend stops a moment after the duration. Of what it reports then, only a span that began in time
// counts.
static bool cut_to_deadline(const struct pauses *pauses, pc_sample_event *sample)
{
	int64_t late_ns = (int64_t)MIN(time_since(sample->header.time_ns, pauses->deadline_ns), INT64_MAX);
	if (!late_ns)
		return true;
	sample->header.time_ns = pauses->deadline_ns;
	sample->cpu_ns -= MIN(sample->cpu_ns, late_ns);
	sample->off_cpu_ns -= MIN(sample->off_cpu_ns, late_ns);
	return !sample->count && (sample->cpu_ns || sample->off_cpu_ns);
}

bool pauses_admit(struct pauses *pauses, pc_sample_event *sample)
{
	if (!cut_to_deadline(pauses, sample))
		return false;
	uint64_t time_ns = sample->header.time_ns;
	size_t passed = 0;
	for (; passed < pauses->coming.count && pauses->coming.items[passed].time_ns <= time_ns; passed++) {
		struct pause pause = pauses->coming.items[passed];
		if (pauses->is_paused && !pause.is_paused)
			pauses->resumed_ns = MAX(pauses->resumed_ns, pause.time_ns);
		pauses->is_paused = pause.is_paused;
	}
	if (passed)
		memmove(pauses->coming.items, pauses->coming.items + passed,
		        (pauses->coming.count -= passed) * sizeof(struct pause));
	if (pauses->is_paused || time_ns < pauses->resumed_ns)
		return false;
	sample->off_cpu_ns = MIN(sample->off_cpu_ns, (int64_t)(time_ns - pauses->resumed_ns));
	return true;
}
