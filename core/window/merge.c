#include "merge.h"

static void place_in_time(struct timeline *timeline)
{
	const struct input_times *times = &timeline->times;
	struct facts *facts = &timeline->facts;
	uint64_t origin_ns = times->has_start ? MIN(times->start_ns, times->first_ns) : times->first_ns;
	facts->lacks_timeline |= !times->last_ns;
	facts->duration_ns = MAX(facts->duration_ns,
	                         times->duration_ns ? times->duration_ns : time_since(times->last_ns, origin_ns));
	if (!facts->unix_time_ns && times->has_start)
		facts->unix_time_ns = times->start_unix_ns - (times->last_ns ? times->start_ns - origin_ns : 0);
	tasks_end_file(&timeline->tasks, origin_ns);
}

// The same bytes are in use in one window and the next, so adding their levels would count them twice.
static void drop_earlier_levels(struct window *window, struct column *column, size_t row_count)
{
	for (size_t row = 0; row < MIN(row_count, column->amounts.count); row++)
		column->amounts.items[row] = 0;
	window_add_note(window, "%s is a level and cannot be added up, so it is that of the last file named",
	                column->name);
}

void merge_end_file(struct merge *merge, struct timeline *timeline)
{
	struct window *window = timeline->window;
	place_in_time(timeline);
	spaces_deinit(&timeline->spaces);
	for (size_t i = 0; i < window->columns.count; i++) {
		struct column *column = &window->columns.items[i];
		if (column->is_present && merge->files_with[i] && (column->info.flags & PC_VALUE_LEVEL))
			drop_earlier_levels(window, column, merge->row_count);
		merge->files_with[i] += column->is_present;
		column->is_present = false;
	}
	merge->file_count++;
	merge->row_count = window->samples.count;
}

// A file that lacks the value shown would vanish from the merged profile, so one that all have is shown.
void merge_finish(const struct merge *merge, struct timeline *timeline)
{
	struct window *window = timeline->window;
	const char *shared = NULL;
	bool differ = false;
	for (size_t i = 0; i < window->columns.count; i++) {
		struct column *column = &window->columns.items[i];
		size_t count = merge->files_with[i];
		column->is_present = count;
		if (count == merge->file_count && (!shared || i == COLUMN_CPU))
			shared = column->name;
		// A file without waiting time may simply have had no waits.
		if (!count || count == merge->file_count || i == COLUMN_OFF_CPU || !column->name)
			continue;
		differ = true;
		window_add_note(window, "the value %s comes from only %zu of the %zu files; --value picks another",
		                column->name, count, merge->file_count);
	}
	if (differ && shared)
		timeline->facts.default_value = shared;
}
