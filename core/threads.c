#include "profile.h"

// What becomes of one of the window's tasks.
struct fate {
	const struct task_copy *task;
	struct fate *process; // of a thread
	struct fate *main;    // of a process: its main thread
	const char *name;
	uint32_t row;
	bool has_events, is_kept;
};

struct fates {
	struct profile *profile;
	const struct settings *settings;
	struct fate *all;
	size_t count;
	struct map by_serial;
};

static struct fate *fate_of(const struct fates *fates, uint64_t serial)
{
	return map_pointer(&fates->by_serial, serial);
}

static void link_fates(struct fates *fates)
{
	const struct window *window = fates->profile->window;
	for (size_t i = 0; i < fates->count; i++) {
		struct fate *fate = &fates->all[i];
		*fate = (struct fate){&window->tasks.items[i], .row = PC_NO_ROW};
		map_insert(&fates->by_serial, fate->task->serial)->pointer = fate;
		fate->process = fate->task->process == PC_NO_ROW ? NULL : fate_of(fates, fate->task->process);
		struct fate *process = fate->process;
		if (process && (!process->main ||
		                (fate->task->id == process->task->id && process->main->task->id != fate->task->id)))
			process->main = fate;
	}
	vec_each (sample, &window->samples)
		fate_of(fates, sample->thread)->has_events = true;
	vec_each (marker, &window->markers)
		fate_of(fates, marker->thread)->has_events = true;
	for (struct fate *fate = fates->all; fate < fates->all + fates->count; fate++)
		if (fate->process && fate->has_events)
			fate->process->has_events = true;
}

static const char *name_of(struct window *window, const struct fate *fate)
{
	if (fate->task->name)
		return fate->task->name;
	if (fate->process)
		return fate->process->name;
	if (fate->main && fate->main->task->name)
		return fate->main->task->name;
	AUTO_FREE char *number = text_format("process %" PRIu64, fate->task->id);
	const char *title = window->facts.title ? window->facts.title : window->fallback_name;
	return fate->task->id || !title ? window_text(window, number) : title;
}

static void choose(struct fates *fates)
{
	const struct setting *processes = settings_find(fates->settings, "filter.process");
	const struct setting *threads = settings_find(fates->settings, "filter.thread");
	bool main_only = settings_number(fates->settings, "filter.main_thread_only");
	for (struct fate *fate = fates->all; fate < fates->all + fates->count; fate++) {
		struct fate *process = fate->process;
		fate->name = name_of(fates->profile->window, fate);
		const struct setting *filter = process ? threads : processes;
		fate->is_kept = (fate->has_events || !fate->task->is_optional) &&
		                (!filter->texts.count || filter_matches(filter, fate->name, &fate->task->id)) &&
		                (!process || (process->is_kept && (!main_only || process->main == fate)));
	}
}

static const char *name_with_arguments(const struct fates *fates, const struct fate *process)
{
	const char *arguments = process->task->arguments;
	size_t length = 0;
	for (int64_t left = settings_number(fates->settings, "filter.include_args");
	     arguments && left && arguments[length]; left--)
		length += 1 + strcspn(arguments + length + 1, " ");
	AUTO_FREE char *name = length ? text_format("%s %.*s", process->name, (int)length, arguments) : NULL;
	return name ? window_text(fates->profile->window, name) : process->name;
}

// With --reuse-threads, an earlier row of the same name that had ended takes the task.
static uint32_t process_row(struct fates *fates, const struct fate *process, bool reuses)
{
	struct profile *profile = fates->profile;
	const struct task_copy *task = process->task;
	const char *name = name_with_arguments(fates, process);
	for (uint32_t row = 0; reuses && row < profile->processes.count; row++) {
		pc_process_row *earlier = &profile->processes.items[row];
		if (earlier->name == name && earlier->end_ns <= task->start_ns) {
			earlier->end_ns = task->end_ns;
			return row;
		}
	}
	vec_push(&profile->processes, (pc_process_row){task->id, name, task->start_ns, task->end_ns});
	return (uint32_t)profile->processes.count - 1;
}

static uint32_t thread_row(struct profile *profile, const struct fate *thread, bool reuses)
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

static void add_rows(struct fates *fates)
{
	struct profile *profile = fates->profile;
	bool reuses = settings_number(fates->settings, "filter.reuse_threads");
	AUTO_FREE uint32_t *main_rows = NEW_ARRAY(uint32_t, fates->count);
	for (struct fate *fate = fates->all; fate < fates->all + fates->count; fate++) {
		struct fate *process = fate->process;
		if (!process || !fate->is_kept)
			continue;
		size_t process_count = profile->processes.count;
		if (process->row == PC_NO_ROW)
			process->row = process_row(fates, process, reuses);
		fate->row = thread_row(profile, fate, reuses);
		if (profile->processes.count > process_count || process->main == fate)
			main_rows[process->row] = fate->row;
	}
	for (size_t row = 0; row < profile->processes.count; row++)
		profile->threads.items[main_rows[row]].is_main = 1;
}

static void renumber_events(const struct fates *fates)
{
	struct profile *profile = fates->profile;
	struct window *window = profile->window;
	vec_each (sample, &window->samples) {
		const struct fate *thread = fate_of(fates, sample->thread);
		sample->thread = thread->row;
		sample->time_ns = time_since(sample->time_ns, thread->task->origin_ns);
	}
	size_t kept_count = 0;
	vec_each (marker, &window->markers) {
		const struct fate *thread = fate_of(fates, marker->thread);
		uint64_t origin_ns = thread->task->origin_ns;
		if (thread->row != PC_NO_ROW && window->has_timeline && marker->end_ns >= origin_ns)
			window->markers.items[kept_count++] =
				(pc_marker_row){marker->name, marker->text, time_since(marker->start_ns, origin_ns),
			                    time_since(marker->end_ns, origin_ns), thread->row};
	}
	window->markers.count = kept_count;
	vec_each (series, &window->counters) {
		const struct fate *process = fate_of(fates, series->process);
		if (!process || process->row == PC_NO_ROW || !window->has_timeline)
			continue;
		vec_each (point, &series->points)
			point->time_ns = time_since(point->time_ns, process->task->origin_ns);
		vec_push(&profile->counters, (pc_counter_row){series->name, series->unit, series->points.items,
		                                              (uint32_t)series->points.count, process->row});
	}
}

struct turn {
	uint64_t time_ns;
	size_t row;
};

static int compare_turns(const void *a, const void *b)
{
	const struct turn *x = a, *y = b;
	return x->time_ns != y->time_ns ? COMPARE(x->time_ns, y->time_ns) : COMPARE(x->row, y->row);
}

static void reorder(void *items, size_t item_size, const struct turn *turns, size_t count)
{
	AUTO_FREE char *old = mem_copy(items, count * item_size);
	for (size_t i = 0; i < count; i++)
		memcpy((char *)items + i * item_size, old + turns[i].row * item_size, item_size);
}

// A file may list its threads in any order, and merged threads must still run forwards.
static void sort_samples(struct window *window)
{
	size_t count = window->samples.count;
	AUTO_FREE struct turn *turns = NEW_ARRAY(struct turn, count);
	for (size_t i = 0; i < count; i++)
		turns[i] = (struct turn){window->samples.items[i].time_ns, i};
	qsort(turns, count, sizeof *turns, compare_turns);
	reorder(window->samples.items, sizeof(pc_sample_row), turns, count);
	vec_each (column, &window->columns)
		reorder(column->amounts.items, sizeof(int64_t), turns, column->amounts.count);
}

void profile_add_threads(struct profile *profile)
{
	struct window *window = profile->window;
	struct fates fates = {profile, &window->app->settings, NEW_ARRAY(struct fate, window->tasks.count),
	                      window->tasks.count};
	link_fates(&fates);
	choose(&fates);
	add_rows(&fates);
	renumber_events(&fates);
	window_drop_samples(window);
	if (settings_number(fates.settings, "filter.reuse_threads"))
		sort_samples(window);
	free(fates.all);
	map_deinit(&fates.by_serial);
}
