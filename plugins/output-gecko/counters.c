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
	json_raw(json, "\"type\":\"value\",\"source\":\"accumulated\"");
	json_text(json_key(json, "label"), name);
	json_begin_object(json_key(json, "format"));
	json_text(json_key(json, "unit"), unit);
	json_end_object(json);
	json_end_object(json);
	json_end_array(json);
	json_end_object(json);
}

static int64_t counter_change(const pc_counter_point *points, size_t row)
{
	return (int64_t)((uint64_t)points[row].level - (row ? (uint64_t)points[row - 1].level : 0));
}

void write_counter(struct json_writer *json, const pc_counter_row *counter, const char *pid,
                   uint32_t main_thread)
{
	bool is_bytes = text_equal(counter->unit, "bytes");
	json_begin_object(json);
	json_text(json_key(json, "name"), counter->name);
	json_text(json_key(json, "description"), counter->name);
	json_text(json_key(json, "category"), is_bytes ? "Memory" : "Other");
	json_text(json_key(json, "pid"), pid);
	json_integer(json_key(json, "mainThreadIndex"), main_thread);
	json_begin_object(json_key(json, "samples"));
	WRITE_COLUMN(json, "time", counter->point_count, write_time(json, counter->points[row].time_ns));
	WRITE_COLUMN(json, "count", counter->point_count,
	             json_integer(json, counter_change(counter->points, row)));
	end_table(json, counter->point_count);
	write_counter_display(json, counter->name, is_bytes ? "bytes" : "number");
	json_end_object(json);
}
