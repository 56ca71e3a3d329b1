#include "profile.h"

// One of the window's tasks, on its way to a row.
struct candidate {
	const struct task_copy *task;
	struct candidate *process; // of a thread
	struct candidate *main;    // of a process: its main thread
	const char *name;
	uint32_t row;
	bool has_events, fits_labels, is_kept;
};

struct choice {
	struct profile *profile;
	const struct profile_plan *plan;
	struct candidate *all;
	size_t count;
	struct map by_serial;
};

static struct candidate *candidate_of(const struct choice *choice, uint64_t serial)
{
	return map_pointer(&choice->by_serial, serial);
}

static void link_candidates(struct choice *choice)
{
	struct window *window = choice->profile->window;
	for (size_t i = 0; i < choice->count; i++) {
		struct candidate *candidate = &choice->all[i];
		*candidate = (struct candidate){&window->tasks.items[i], .row = PC_NO_ROW};
		map_insert(&choice->by_serial, candidate->task->serial)->pointer = candidate;
		candidate->process =
			candidate->task->process == PC_NO_ROW ? NULL : candidate_of(choice, candidate->task->process);
		struct candidate *process = candidate->process;
		if (process && (!process->main || (candidate->task->id == process->task->id &&
		                                   process->main->task->id != candidate->task->id)))
			process->main = candidate;
	}
	vec_each (sample, &window->samples) {
		struct candidate *thread = candidate_of(choice, sample->thread);
		if (thread->process &&
		    filter_fits_labels(choice->profile, thread->process->task->labels, sample->label_set))
			thread->has_events = thread->process->fits_labels = true;
		else
			sample->thread = PC_NO_ROW;
	}
	window_drop_samples(window);
	vec_each (marker, &window->markers)
		candidate_of(choice, marker->thread)->has_events = true;
	for (struct candidate *candidate = choice->all; candidate < choice->all + choice->count; candidate++)
		if (candidate->process && candidate->has_events)
			candidate->process->has_events = true;
}

static const char *name_of(struct window *window, const struct candidate *candidate)
{
	if (candidate->task->name)
		return candidate->task->name;
	if (candidate->process)
		return candidate->process->name;
	if (candidate->main && candidate->main->task->name)
		return candidate->main->task->name;
	AUTO_FREE char *number = text_format("process %" PRIu64, candidate->task->id);
	const char *title = window->facts.title ? window->facts.title : window->fallback_name;
	return candidate->task->id || !title ? window_text(window, number) : title;
}

static void choose(struct choice *choice)
{
	const struct profile_plan *plan = choice->plan;
	for (struct candidate *candidate = choice->all; candidate < choice->all + choice->count; candidate++) {
		struct candidate *process = candidate->process;
		candidate->name = name_of(choice->profile->window, candidate);
		const texts *patterns = process ? &plan->threads : &plan->processes;
		candidate->is_kept =
			(candidate->has_events || !candidate->task->is_optional) &&
			(process || candidate->fits_labels || !plan->labels.count) &&
			(!patterns->count || filter_matches(patterns, candidate->name, &candidate->task->id)) &&
			(!process || (process->is_kept && (!plan->main_thread_only || process->main == candidate)));
	}
}

static const char *name_with_arguments(const struct choice *choice, const struct candidate *process)
{
	const char *arguments = process->task->arguments;
	size_t length = 0;
	for (int64_t left = choice->plan->argument_count; arguments && left && arguments[length]; left--)
		length += 1 + strcspn(arguments + length + 1, " ");
	AUTO_FREE char *name = length ? text_format("%s %.*s", process->name, (int)length, arguments) : NULL;
	return name ? window_text(choice->profile->window, name) : process->name;
}

// With --reuse-threads, an earlier row of the same name that had ended takes the task.
static uint32_t process_row(struct choice *choice, const struct candidate *process, bool reuses)
{
	struct profile *profile = choice->profile;
	const struct task_copy *task = process->task;
	const char *name = name_with_arguments(choice, process);
	for (uint32_t row = 0; reuses && row < profile->processes.count; row++) {
		pc_process_row *earlier = &profile->processes.items[row];
		if (earlier->name == name && earlier->end_ns <= task->start_ns) {
			earlier->end_ns = task->end_ns;
			return row;
		}
	}
	vec_push(&profile->processes, (pc_process_row){task->id, name, task->start_ns, task->end_ns});
	vec_push(&profile->process_labels, task->labels);
	return (uint32_t)profile->processes.count - 1;
}

static uint32_t thread_row(struct profile *profile, const struct candidate *thread, bool reuses)
{
	const struct task_copy *task = thread->task;
	for (uint32_t row = 0; reuses && row < profile->threads.count; row++) {
		pc_thread_row *earlier = &profile->threads.items[row];
		if (earlier->process == thread->process->row && earlier->name == thread->name &&
		    earlier->end_ns <= task->start_ns) {
			earlier->end_ns = task->end_ns;
			return row;
		}
	}
	vec_push(&profile->threads,
	         (pc_thread_row){task->id, thread->name, task->start_ns, task->end_ns, thread->process->row});
	return (uint32_t)profile->threads.count - 1;
}

static void add_rows(struct choice *choice)
{
	struct profile *profile = choice->profile;
	bool reuses = choice->plan->reuses_threads;
	AUTO_FREE uint32_t *main_rows = NEW_ARRAY(uint32_t, choice->count);
	for (struct candidate *candidate = choice->all; candidate < choice->all + choice->count; candidate++) {
		struct candidate *process = candidate->process;
		if (!process || !candidate->is_kept)
			continue;
		size_t process_count = profile->processes.count;
		if (process->row == PC_NO_ROW)
			process->row = process_row(choice, process, reuses);
		candidate->row = thread_row(profile, candidate, reuses);
		if (profile->processes.count > process_count || process->main == candidate)
			main_rows[process->row] = candidate->row;
	}
	for (size_t row = 0; row < profile->processes.count; row++)
		profile->threads.items[main_rows[row]].is_main = 1;
}

static void renumber_events(const struct choice *choice)
{
	struct profile *profile = choice->profile;
	struct window *window = profile->window;
	vec_each (sample, &window->samples) {
		const struct candidate *thread = candidate_of(choice, sample->thread);
		sample->thread = thread->row;
		sample->time_ns = time_since(sample->time_ns, thread->task->origin_ns);
	}
	size_t kept_count = 0;
	vec_each (marker, &window->markers) {
		const struct candidate *thread = candidate_of(choice, marker->thread);
		uint64_t origin_ns = thread->task->origin_ns;
		if (thread->row != PC_NO_ROW && window->has_timeline && marker->end_ns >= origin_ns)
			window->markers.items[kept_count++] =
				(pc_marker_row){marker->name, marker->text, time_since(marker->start_ns, origin_ns),
			                    time_since(marker->end_ns, origin_ns), thread->row};
	}
	window->markers.count = kept_count;
	vec_each (series, &window->counters) {
		const struct candidate *process = candidate_of(choice, series->process);
		if (!process || process->row == PC_NO_ROW || !window->has_timeline)
			continue;
		vec_each (point, &series->points)
			point->time_ns = time_since(point->time_ns, process->task->origin_ns);
		vec_push(&profile->counters, (pc_counter_row){series->name, series->unit, series->points.items,
		                                              (uint32_t)series->points.count, process->row});
	}
}

struct place {
	uint64_t time_ns;
	size_t row;
};

static int compare_places(const void *a, const void *b)
{
	const struct place *x = a, *y = b;
	return x->time_ns != y->time_ns ? COMPARE(x->time_ns, y->time_ns) : COMPARE(x->row, y->row);
}

static void reorder(void *items, size_t item_size, const struct place *places, size_t count)
{
	AUTO_FREE char *old = mem_copy(items, count * item_size);
	for (size_t i = 0; i < count; i++)
		memcpy((char *)items + i * item_size, old + places[i].row * item_size, item_size);
}

// Each thread must run forwards, though it be merged from several or have samples that came late.
static void sort_samples(struct window *window)
{
	size_t count = window->samples.count;
	AUTO_FREE struct place *places = NEW_ARRAY(struct place, count);
	for (size_t i = 0; i < count; i++)
		places[i] = (struct place){window->samples.items[i].time_ns, i};
	qsort(places, count, sizeof *places, compare_places);
	reorder(window->samples.items, sizeof(pc_sample_row), places, count);
	vec_each (column, &window->columns)
		reorder(column->amounts.items, sizeof(int64_t), places, column->amounts.count);
}

void profile_add_threads(struct profile *profile)
{
	struct window *window = profile->window;
	struct choice choice = {profile, profile->plan, NEW_ARRAY(struct candidate, window->tasks.count),
	                        window->tasks.count};
	link_candidates(&choice);
	choose(&choice);
	add_rows(&choice);
	renumber_events(&choice);
	window_drop_samples(window);
	if (profile->plan->reuses_threads || (window->has_late_samples && window->has_timeline))
		sort_samples(window);
	free(choice.all);
	map_deinit(&choice.by_serial);
}
