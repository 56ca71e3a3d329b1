#include "timeline.h"

#include "holdings.h"

static void seal(struct timeline *timeline, struct window *window)
{
	const struct input_times *times = &timeline->times;
	if (timeline->plan.is_live) {
		if (times->duration_ns)
			window->end_ns = MIN(window->end_ns, times->start_ns + times->duration_ns);
		window->offset_ns = time_since(window->start_ns, times->start_ns);
		timeline->facts.unix_time_ns = times->start_unix_ns + (window->start_ns - times->start_ns);
		timeline->facts.duration_ns = time_since(window->end_ns, window->start_ns);
	}
	holdings_add_levels(&timeline->tasks, window, &timeline->spaces);
	window_seal(window, &timeline->facts, &timeline->tasks);
}

static void finish_captures(struct timeline *timeline, uint64_t now_ns)
{
	for (size_t i = timeline->captures.open.count; i--;) {
		const struct capture *capture = timeline->captures.open.items[i];
		if (capture->window->end_ns > now_ns && !capture->is_abandoned)
			continue;
		capture->window->end_ns = MIN(capture->window->end_ns, MAX(now_ns, capture->window->start_ns));
		if (capture->wants_totals)
			holdings_add_totals(&timeline->tasks, capture->window, &timeline->spaces);
		seal(timeline, capture->window);
		captures_finish(&timeline->captures, i);
	}
}

static void forget_ended_tasks(struct timeline *timeline, uint64_t before_ns)
{
	vec_each (capture, &timeline->captures.open)
		before_ns = MIN(before_ns, (*capture)->window->start_ns);
	tasks_forget_ended(&timeline->tasks, before_ns);
}

static void open_window(struct timeline *timeline, uint64_t number, uint64_t start_ns, uint64_t end_ns)
{
	timeline->window = window_create(timeline->locations, start_ns, end_ns, timeline->plan.wants_times);
	timeline->window->number = number;
	window_describe_values(timeline->window, &timeline->facts);
}

static void close_windows_until(struct timeline *timeline, uint64_t now_ns)
{
	const struct timeline_plan *plan = &timeline->plan;
	finish_captures(timeline, now_ns);
	// What the backend still held when the recording ended belongs to the last window.
	uint64_t end_ns =
		timeline->times.duration_ns ? timeline->times.start_ns + timeline->times.duration_ns : UINT64_MAX;
	while (plan->every_ns && timeline->window->end_ns <= now_ns && timeline->window->end_ns < end_ns) {
		struct window *full = timeline->window;
		if (plan->is_busy(plan->context)) {
			full->end_ns += plan->every_ns;
			window_add_note(full,
			                "this window is longer, as the last was still being written; raise --every");
			continue;
		}
		seal(timeline, full);
		open_window(timeline, full->number + 1, full->end_ns, full->end_ns + plan->every_ns);
		plan->take_window(plan->context, full);
		forget_ended_tasks(timeline, timeline->window->start_ns);
	}
}

static void take_times(struct timeline *timeline, const pc_run_event *run)
{
	const struct timeline_plan *plan = &timeline->plan;
	struct input_times *times = &timeline->times;
	if ((run->flags & PC_RUN_KEEP_TIMELINE) && !timeline->window->samples.count)
		timeline->plan.wants_times = timeline->window->has_timeline = true;
	timeline->window->has_timeline &= !(run->flags & PC_RUN_NO_TIMELINE);
	times->duration_ns = run->duration_ns ? run->duration_ns : times->duration_ns;
	if (!run->unix_time_ns || (plan->is_live && times->has_start))
		return;
	times->has_start = true;
	times->start_ns = run->header.time_ns;
	times->start_unix_ns = run->unix_time_ns;
	if (plan->is_live) {
		// Known now, or the last poll could pass the end and open a window before the true length comes.
		times->duration_ns = plan->duration_ns;
		timeline->pauses.deadline_ns = times->duration_ns ? times->start_ns + times->duration_ns : UINT64_MAX;
		timeline->window->start_ns = timeline->pauses.resumed_ns = times->start_ns;
		timeline->window->end_ns = plan->every_ns ? times->start_ns + plan->every_ns : PC_NO_TIME;
	}
}

// Keeps each thread's time running forwards. A sample that takes none of that time may come late.
static void place_sample(struct timeline *timeline, struct task *thread, pc_sample_event *sample)
{
	bool may_be_late = !sample->count && !sample->cpu_ns && !sample->off_cpu_ns;
	uint64_t time_ns =
		MIN(MAX(sample->header.time_ns, may_be_late ? 0 : thread->last_sample_ns), PC_NO_TIME - 1);
	sample->header.time_ns = time_ns;
	timeline->window->has_late_samples |= may_be_late;
	if (!may_be_late)
		thread->last_sample_ns = time_ns;
	// A thread runs on for a moment after its end is reported.
	thread->end_ns = MAX(thread->end_ns, time_ns);
	thread->process->end_ns = MAX(thread->process->end_ns, time_ns);
	timeline->times.first_ns = MIN(timeline->times.first_ns, time_ns);
	timeline->times.last_ns = MAX(timeline->times.last_ns, time_ns);
}

static bool take_sample(struct timeline *timeline, union event *event)
{
	pc_sample_event *sample = &event->sample;
	if (timeline->plan.is_live) {
		if (!timeline->times.has_start || !pauses_admit(&timeline->pauses, sample))
			return false;
		close_windows_until(timeline, sample->header.time_ns);
	}
	struct task *thread = tasks_thread(&timeline->tasks, sample->pid, sample->tid);
	place_sample(timeline, thread, sample);
	struct window *window = timeline->plan.wants_samples ? timeline->window : NULL;
	size_t row = window ? window_add_sample(window, sample, thread->serial, &timeline->spaces) : 0;
	if (sample->held_address)
		holdings_add(thread->process, event, window, row);
	if (sample->held_address && timeline->keeps_totals)
		holdings_count(thread->process, event);
	vec_each (capture, &timeline->captures.open)
		if (sample->header.time_ns >= (*capture)->window->start_ns)
			window_add_sample((*capture)->window, sample, thread->serial, &timeline->spaces);
	return true;
}

static bool take_release(struct timeline *timeline, const pc_release_event *release)
{
	if (timeline->plan.is_live && timeline->times.has_start) {
		if (release->header.time_ns > timeline->pauses.deadline_ns)
			return false;
		close_windows_until(timeline, release->header.time_ns);
	}
	struct task *process = map_pointer(&timeline->tasks.processes, release->pid);
	if (process)
		holdings_release(process, release, timeline->window);
	return true;
}

static void file_event(struct window *window, const union event *event)
{
	if (event->header.type == PC_EVENT_NOTE && window->notes.count < MOST_NOTES)
		window_keep_note(window, event->note.kind, event->note.text);
	else if (event->header.type == PC_EVENT_NOTE)
		window_add_note(window, "further notes were left out");
	else if (event->header.type == PC_EVENT_LOST)
		window_add_loss(window, &event->lost);
	else if (event->header.type == PC_EVENT_VALUE)
		window_describe_value(window, &event->value);
}

bool timeline_take(struct timeline *timeline, union event *event)
{
	struct tasks *tasks = &timeline->tasks;
	switch (event->header.type) {
	case PC_EVENT_SAMPLE:
		return take_sample(timeline, event);
	case PC_EVENT_RELEASE:
		return take_release(timeline, &event->release);
	case PC_EVENT_RUN:
		take_times(timeline, &event->run);
		break;
	case PC_EVENT_PROCESS:
		tasks_follow_process(tasks, &event->process);
		break;
	case PC_EVENT_THREAD:
		tasks_follow_thread(tasks, &event->thread);
		break;
	case PC_EVENT_LABELS:
		tasks_follow_labels(tasks, event);
		break;
	case PC_EVENT_MARKER:
		window_add_marker(timeline->window, &event->marker,
		                  tasks_thread(tasks, event->marker.pid, event->marker.tid)->serial);
		break;
	case PC_EVENT_COUNTER:
		window_add_counter(timeline->window, &event->counter,
		                   tasks_process(tasks, event->counter.pid)->serial);
		break;
	default:
		break;
	}
	facts_follow(&timeline->facts, event);
	spaces_follow(&timeline->spaces, &event->header);
	file_event(timeline->window, event);
	vec_each (capture, &timeline->captures.open)
		file_event((*capture)->window, event);
	return true;
}

void timeline_begin_round(struct timeline *timeline, uint64_t watermark_ns)
{
	pauses_take_requests(&timeline->pauses);
	captures_take_requests(&timeline->captures, &timeline->facts, watermark_ns == UINT64_MAX);
}

void timeline_end_round(struct timeline *timeline, uint64_t watermark_ns)
{
	if (watermark_ns == UINT64_MAX) {
		finish_captures(timeline, watermark_ns);
		return;
	}
	if (timeline->plan.is_live && timeline->times.has_start)
		close_windows_until(timeline, watermark_ns);
	if (!timeline->plan.wants_samples)
		forget_ended_tasks(timeline, watermark_ns);
}

void timeline_begin_input(struct timeline *timeline, uint64_t input_number)
{
	timeline->times = (struct input_times){.first_ns = UINT64_MAX};
	timeline->spaces.input_number = input_number;
}

void timeline_init(struct timeline *timeline, const struct timeline_plan *plan, struct locations *locations)
{
	*timeline = (struct timeline){*plan, locations, {locations->modules}};
	open_window(timeline, 1, 0, PC_NO_TIME);
	pauses_init(&timeline->pauses);
	captures_init(&timeline->captures, plan->is_live);
}

struct window *timeline_seal(struct timeline *timeline)
{
	struct window *window = timeline->window;
	timeline->window = NULL;
	window->end_ns = PC_NO_TIME;
	seal(timeline, window);
	return window;
}

void timeline_deinit(struct timeline *timeline)
{
	if (timeline->window)
		window_destroy(timeline->window);
	spaces_deinit(&timeline->spaces);
	tasks_deinit(&timeline->tasks);
	facts_deinit(&timeline->facts);
	pauses_deinit(&timeline->pauses);
	captures_deinit(&timeline->captures);
}

struct window *timeline_capture(struct timeline *timeline, uint64_t duration_ns, pc_question_fn *is_wanted,
                                void *context)
{
	uint64_t now_ns = clock_now_ns();
	struct capture capture = {
		window_create(timeline->locations, now_ns, now_ns + MIN(duration_ns, INT64_MAX), false),
		!duration_ns};
	if (captures_wait(&timeline->captures, &capture, is_wanted, context))
		return capture.window;
	window_destroy(capture.window);
	return NULL;
}
