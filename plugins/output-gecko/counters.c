// The graphs under a process, such as its memory.
#include "base/text.h"
#include "gecko.h"

static void write_counter_display(struct json_writer *json, const char *name, const char *unit)
{
	json_begin_object(json_key(json, "display"));
	json_raw(json, "\"graphType\":\"line-accumulated\",\"color\":\"orange\",\"markerSchemaLocation\":null,"
	               "\"sortWeight\":20");
	json_text(json_key(json, "unit"), unit);
	json_text(json_key(json, "label"), name);
	json_begin_array(json_key(json, "tooltipRows"));
	json_begin_object(json);
	// Not the sum of the changes, which the viewer starts anew when it zooms in.
	json_raw(json, "\"type\":\"value\",\"source\":\"sample-number\"");
	json_text(json_key(json, "label"), name);
	json_begin_object(json_key(json, "format"));
	json_text(json_key(json, "unit"), unit);
	json_end_object(json);
	json_end_object(json);
	json_end_array(json);
	json_end_object(json);
}

// The viewer takes the first change for zero, so the graph starts from a level of 0. Its last level stands
// until the process ends.
static void write_levels(struct gecko *gecko, const pc_counter_row *counter)
{
	const pc_profile *profile = gecko->profile;
	struct json_writer *json = &gecko->json;
	VEC(pc_counter_point) all = {0};
	if (counter->points[0].level)
		vec_push(&all, (pc_counter_point){counter->points[0].time_ns, 0});
	for (uint32_t i = 0; i < counter->point_count; i++)
		vec_push(&all, counter->points[i]);
	pc_counter_point last = counter->points[counter->point_count - 1];
	uint64_t end_ns = MIN(profile->processes[counter->process].end_ns, profile->duration_ns);
	if (last.time_ns < end_ns)
		vec_push(&all, (pc_counter_point){end_ns, last.level});

	const pc_counter_point *points = all.items;
	json_begin_object(json_key(json, "samples"));
	WRITE_COLUMN(json, "time", all.count, write_time(json, points[row].time_ns));
	WRITE_COLUMN(
		json, "count", all.count,
		json_integer(json,
	                 row ? (int64_t)((uint64_t)points[row].level - (uint64_t)points[row - 1].level) : 0));
	WRITE_COLUMN(json, "number", all.count, json_integer(json, points[row].level));
	end_table(json, all.count);
	vec_deinit(&all);
}

void write_counter(struct gecko *gecko, const pc_counter_row *counter, const char *pid, uint32_t main_thread)
{
	struct json_writer *json = &gecko->json;
	bool is_bytes = text_equal(counter->unit, "bytes");
	json_begin_object(json);
	json_text(json_key(json, "name"), counter->name);
	json_text(json_key(json, "description"), counter->name);
	json_text(json_key(json, "category"), is_bytes ? "Memory" : "Other");
	json_text(json_key(json, "pid"), pid);
	json_integer(json_key(json, "mainThreadIndex"), main_thread);
	write_levels(gecko, counter);
	write_counter_display(json, counter->name, is_bytes ? "bytes" : "number");
	json_end_object(json);
}
