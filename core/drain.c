#include "drain.h"

static const uint64_t tick_ns = 100 * NS_PER_MS;

struct capture {
	struct window *window;
	bool is_done;
};

static void seal(struct drain *drain, struct window *window)
{
	const struct source_times *times = &drain->times;
	if (drain->plan.is_live) {
		if (times->duration_ns)
			window->end_ns = MIN(window->end_ns, times->start_ns + times->duration_ns);
		drain->facts.unix_time_ns = times->start_unix_ns + (window->start_ns - times->start_ns);
		drain->facts.duration_ns = time_since(window->end_ns, window->start_ns);
	}
	window_seal(window, &drain->facts, &drain->tasks);
}

static void finish_captures(struct drain *drain, uint64_t now_ns)
{
	size_t open_count = 0;
	vec_each (entry, &drain->captures) {
		struct capture *capture = *entry;
		if (capture->window->end_ns > now_ns) {
			drain->captures.items[open_count++] = capture;
			continue;
		}
		seal(drain, capture->window);
		LOCKED(&drain->mutex);
		capture->is_done = true;
		condition_wake_all(&drain->capture_done);
	}
	drain->captures.count = open_count;
}

static void forget_ended_tasks(struct drain *drain, uint64_t before_ns)
{
	vec_each (capture, &drain->captures)
		before_ns = MIN(before_ns, (*capture)->window->start_ns);
	tasks_forget_ended(&drain->tasks, before_ns);
}

// Closes the windows that end by `now_ns`.
static void reach(struct drain *drain, uint64_t now_ns)
{
	const struct drain_plan *plan = &drain->plan;
	finish_captures(drain, now_ns);
	// What the backend still held when the recording ended belongs to the last window.
	uint64_t end_ns =
		drain->times.duration_ns ? drain->times.start_ns + drain->times.duration_ns : UINT64_MAX;
	while (plan->every_ns && drain->window->end_ns <= now_ns && drain->window->end_ns < end_ns) {
		struct window *full = drain->window;
		if (plan->is_busy(plan->context)) {
			full->end_ns += plan->every_ns;
			window_add_note(full,
			                "this window is longer, as the last was still being written; raise --every");
			continue;
		}
		seal(drain, full);
		drain->window =
			window_create(drain->app, full->end_ns, full->end_ns + plan->every_ns, plan->wants_timeline);
		drain->window->number = full->number + 1;
		drain->prefetched_count = 0;
		plan->take_window(plan->context, full);
		forget_ended_tasks(drain, drain->window->start_ns);
	}
}

static void take_run(struct drain *drain, const pc_run_event *run)
{
	struct facts *facts = &drain->facts;
	struct source_times *times = &drain->times;
	facts->lacks_timeline |= run->flags & PC_RUN_NO_TIMELINE;
	drain->window->has_timeline &= !facts->lacks_timeline;
	facts->interval_ns = run->interval_ns ? run->interval_ns : facts->interval_ns;
	facts->title = run->title ? text_table_intern(&drain->texts, run->title) : facts->title;
	if (run->default_value)
		facts->default_value = text_table_intern(&drain->texts, run->default_value);
	times->duration_ns = run->duration_ns ? run->duration_ns : times->duration_ns;
	if (!run->unix_time_ns || (drain->plan.is_live && times->has_start))
		return;
	times->has_start = true;
	times->start_ns = run->header.time_ns;
	times->start_unix_ns = run->unix_time_ns;
	if (drain->plan.is_live) {
		// Known now, or the last poll could pass the end and open a window before the true length comes.
		times->duration_ns = (uint64_t)settings_number(&drain->app->settings, "record.duration");
		drain->deadline_ns = times->duration_ns ? times->start_ns + times->duration_ns : UINT64_MAX;
		drain->window->start_ns = drain->resumed_ns = times->start_ns;
		drain->window->end_ns = drain->plan.every_ns ? times->start_ns + drain->plan.every_ns : PC_NO_TIME;
	}
}

static void take_metadata(struct drain *drain, const pc_metadata_event *metadata)
{
	pc_metadata_row fresh = {text_table_intern(&drain->texts, metadata->key),
	                         text_table_intern(&drain->texts, metadata->value)};
	vec_each (entry, &drain->facts.metadata) {
		if (entry->key == fresh.key) {
			*entry = fresh;
			return;
		}
	}
	vec_push(&drain->facts.metadata, fresh);
}

// A backend stops a moment after the duration. Of what it reports then, only a span that began in time
// counts.
static bool cut_to_deadline(const struct drain *drain, pc_sample_event *sample)
{
	int64_t late_ns = (int64_t)MIN(time_since(sample->header.time_ns, drain->deadline_ns), INT64_MAX);
	if (!late_ns)
		return true;
	sample->header.time_ns = drain->deadline_ns;
	sample->cpu_ns -= MIN(sample->cpu_ns, late_ns);
	sample->off_cpu_ns -= MIN(sample->off_cpu_ns, late_ns);
	return !sample->count && (sample->cpu_ns || sample->off_cpu_ns);
}

// Whether a live sample falls in the time that the user wants. A wait is cut to that time.
static bool admit(struct drain *drain, pc_sample_event *sample)
{
	if (!drain->times.has_start || !cut_to_deadline(drain, sample))
		return false;
	uint64_t time_ns = sample->header.time_ns;
	size_t passed = 0;
	for (; passed < drain->pauses.count && drain->pauses.items[passed].time_ns <= time_ns; passed++) {
		struct pause pause = drain->pauses.items[passed];
		if (drain->is_paused && !pause.is_paused)
			drain->resumed_ns = MAX(drain->resumed_ns, pause.time_ns);
		drain->is_paused = pause.is_paused;
	}
	if (passed)
		memmove(drain->pauses.items, drain->pauses.items + passed,
		        (drain->pauses.count -= passed) * sizeof(struct pause));
	if (drain->is_paused || time_ns < drain->resumed_ns)
		return false;
	sample->off_cpu_ns = MIN(sample->off_cpu_ns, (int64_t)(time_ns - drain->resumed_ns));
	reach(drain, time_ns);
	return true;
}

static struct task *thread_of_sample(struct drain *drain, pc_sample_event *sample)
{
	struct task *thread = tasks_thread(&drain->tasks, sample->pid, sample->tid);
	uint64_t time_ns = MIN(MAX(sample->header.time_ns, thread->last_sample_ns), PC_NO_TIME - 1);
	sample->header.time_ns = thread->last_sample_ns = time_ns;
	// A thread runs on for a moment after its end is reported.
	thread->end_ns = MAX(thread->end_ns, time_ns);
	thread->process->end_ns = MAX(thread->process->end_ns, time_ns);
	drain->times.first_ns = MIN(drain->times.first_ns, time_ns);
	drain->times.last_ns = MAX(drain->times.last_ns, time_ns);
	return thread;
}

static void file_event(struct drain *drain, struct window *window, const union event *event,
                       const struct task *task)
{
	bool is_wanted =
		window != drain->window ? event->header.time_ns >= window->start_ns : drain->plan.wants_samples;
	if (event->header.type == PC_EVENT_NOTE)
		window_add_note(window, "%s",
		                window->notes.count < MOST_NOTES ? event->note.text : "further notes were left out");
	else if (event->header.type == PC_EVENT_LOST)
		window_add_loss(window, &event->lost);
	else if (is_wanted && task && event->header.type == PC_EVENT_SAMPLE)
		window_add_sample(window, &event->sample, task->serial, &drain->spaces);
	else if (is_wanted && task && event->header.type == PC_EVENT_MARKER)
		window_add_marker(window, &event->marker, task->serial);
	else if (is_wanted && task && event->header.type == PC_EVENT_COUNTER)
		window_add_counter(window, &event->counter, task->serial);
}

static void take_event(struct drain *drain, union event *event)
{
	const struct task *task = NULL;
	switch (event->header.type) {
	case PC_EVENT_RUN:
		take_run(drain, &event->run);
		break;
	case PC_EVENT_METADATA:
		take_metadata(drain, &event->metadata);
		break;
	case PC_EVENT_PROCESS:
		tasks_follow_process(&drain->tasks, &event->process);
		break;
	case PC_EVENT_THREAD:
		tasks_follow_thread(&drain->tasks, &event->thread);
		break;
	case PC_EVENT_SAMPLE:
		if (drain->plan.is_live && !admit(drain, &event->sample))
			return;
		task = thread_of_sample(drain, &event->sample);
		drain->recent_cpu_ns += (uint64_t)event->sample.cpu_ns;
		break;
	case PC_EVENT_MARKER:
		task = tasks_thread(&drain->tasks, event->marker.pid, event->marker.tid);
		break;
	case PC_EVENT_COUNTER:
		task = tasks_process(&drain->tasks, event->counter.pid);
		break;
	default:
		break;
	}
	spaces_follow(&drain->spaces, &event->header);
	file_event(drain, drain->window, event, task);
	vec_each (capture, &drain->captures)
		file_event(drain, (*capture)->window, event, task);
	vec_each (listener, &drain->plan.listeners)
		if ((*listener)->call->listener.event)
			(*listener)->call->listener.event((*listener)->self, &event->header);
	if (event->header.type == PC_EVENT_MAPPING)
		module_release(module_of(event->mapping.module));
}

static int compare_pauses(const void *a, const void *b)
{
	return COMPARE(((const struct pause *)a)->time_ns, ((const struct pause *)b)->time_ns);
}

static void take_requests(struct drain *drain, bool is_last_round)
{
	LOCKED(&drain->mutex);
	vec_each (pause, &drain->new_pauses) {
		vec_push(&drain->pauses, *pause);
		drain->was_ever_paused |= pause->is_paused;
	}
	if (drain->new_pauses.count)
		vec_sort(&drain->pauses, compare_pauses);
	vec_each (capture, &drain->new_captures)
		vec_push(&drain->captures, *capture);
	drain->new_pauses.count = drain->new_captures.count = 0;
	drain->is_running = !is_last_round;
}

// Early lookups must not take a CPU from the program. Samples come in batches, so it takes two quiet ticks.
static bool has_spare_cpu(struct drain *drain, uint64_t elapsed_ns)
{
	bool was_quiet = drain->is_quiet;
	drain->is_quiet = drain->recent_cpu_ns + elapsed_ns / 2 < elapsed_ns * thread_cpu_count();
	drain->recent_cpu_ns = 0;
	return !drain->plan.is_live || (was_quiet && drain->is_quiet);
}

static void tick(struct drain *drain, bool prefetches)
{
	vec_each (listener, &drain->plan.listeners)
		if ((*listener)->call->listener.tick)
			(*listener)->call->listener.tick((*listener)->self);
	const struct stacks *stacks = &drain->window->stacks;
	for (; prefetches && drain->prefetched_count < stacks->frames.count; drain->prefetched_count++) {
		uint64_t rel_addr;
		struct module *module =
			frame_lookup_module(&stacks->frames.items[drain->prefetched_count], &rel_addr);
		if (module)
			prefetcher_add(&drain->prefetcher, module, rel_addr);
	}
}

static void run(void *context)
{
	struct drain *drain = context;
	bool prefetches = settings_number(&drain->app->settings, "profcore.early_symbols");
	for (uint64_t ticked_ns = clock_now_ns();;) {
		feeds_wait(&drain->feeds, tick_ns);
		uint64_t watermark_ns = feeds_refresh(&drain->feeds);
		// After the refresh, so that each pause is known before the samples that it covers.
		take_requests(drain, watermark_ns == UINT64_MAX);
		for (union event *event; (event = feeds_take(&drain->feeds));)
			take_event(drain, event);
		if (watermark_ns == UINT64_MAX)
			break;
		if (drain->plan.is_live && drain->times.has_start)
			reach(drain, watermark_ns);
		if (!drain->plan.wants_samples)
			forget_ended_tasks(drain, watermark_ns);
		if (clock_now_ns() - ticked_ns >= tick_ns) {
			tick(drain, has_spare_cpu(drain, clock_now_ns() - ticked_ns) && prefetches);
			ticked_ns = clock_now_ns();
		}
	}
	finish_captures(drain, UINT64_MAX);
}

struct drain *drain_create(struct app *app, const struct drain_plan *plan)
{
	struct drain *drain = NEW(struct drain);
	*drain = (struct drain){app, *plan, .spaces = {&app->modules, ++app->source_count},
	                        .is_running = plan->is_live};
	drain->window = window_create(app, 0, PC_NO_TIME, plan->wants_timeline);
	feeds_init(&drain->feeds);
	prefetcher_init(&drain->prefetcher, app);
	mutex_init(&drain->mutex);
	condition_init(&drain->capture_done);
	return drain;
}

bool drain_start(struct drain *drain, pc_error *error)
{
	drain->times = (struct source_times){.first_ns = UINT64_MAX};
	return thread_start(&drain->thread, "drain", run, drain, error);
}

// Files that are merged lie side by side, each from its own start.
static void end_file(struct drain *drain)
{
	const struct source_times *times = &drain->times;
	struct facts *facts = &drain->facts;
	uint64_t origin_ns = times->has_start ? MIN(times->start_ns, times->first_ns) : times->first_ns;
	facts->lacks_timeline |= !times->last_ns;
	facts->duration_ns = MAX(facts->duration_ns,
	                         times->duration_ns ? times->duration_ns : time_since(times->last_ns, origin_ns));
	if (!facts->unix_time_ns && times->has_start)
		facts->unix_time_ns = times->start_unix_ns - (times->last_ns ? times->start_ns - origin_ns : 0);
	tasks_end_source(&drain->tasks, origin_ns);
	spaces_deinit(&drain->spaces);
	drain->spaces.source = ++drain->app->source_count;
	feeds_deinit(&drain->feeds);
	feeds_init(&drain->feeds);
}

void drain_finish(struct drain *drain)
{
	thread_join(&drain->thread);
	if (!drain->plan.is_live)
		end_file(drain);
}

struct window *drain_seal(struct drain *drain)
{
	struct window *window = drain->window;
	drain->window = NULL;
	window->end_ns = PC_NO_TIME;
	seal(drain, window);
	return window;
}

void drain_destroy(struct drain *drain)
{
	prefetcher_deinit(&drain->prefetcher);
	if (drain->window)
		window_destroy(drain->window);
	spaces_deinit(&drain->spaces);
	tasks_deinit(&drain->tasks);
	vec_deinit(&drain->facts.metadata);
	text_table_deinit(&drain->texts);
	vec_deinit(&drain->captures);
	vec_deinit(&drain->new_captures);
	vec_deinit(&drain->pauses);
	vec_deinit(&drain->new_pauses);
	condition_deinit(&drain->capture_done);
	mutex_deinit(&drain->mutex);
	feeds_deinit(&drain->feeds);
	free(drain);
}

void drain_set_paused(struct drain *drain, uint64_t time_ns, bool is_paused)
{
	LOCKED(&drain->mutex);
	vec_push(&drain->new_pauses, (struct pause){time_ns, is_paused});
}

struct window *drain_capture(struct drain *drain, uint64_t duration_ns)
{
	LOCKED(&drain->mutex);
	if (!drain->is_running)
		return NULL;
	uint64_t now_ns = clock_now_ns();
	struct capture capture = {window_create(drain->app, now_ns, now_ns + MIN(duration_ns, INT64_MAX), false)};
	vec_push(&drain->new_captures, &capture);
	while (!capture.is_done)
		condition_wait(&drain->capture_done, &drain->mutex);
	return capture.window;
}
