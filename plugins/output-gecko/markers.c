// A thread's markers. Their schema is in meta.c.
#include "gecko.h"

static uint64_t marker_end_ns(const pc_marker_row *marker)
{
	return marker->end_ns == marker->start_ns ? PC_NO_TIME : marker->end_ns;
}

// An instant, an interval, or one that has only begun.
static int marker_phase(const pc_marker_row *marker)
{
	return marker->end_ns == marker->start_ns ? 0 : marker->end_ns != PC_NO_TIME ? 1 : 2;
}

static void write_marker_data(struct json_writer *json, const pc_marker_row *marker)
{
	json_begin_object(json);
	json_text(json_key(json, "type"), marker->text ? "Detailed" : "Plain");
	if (marker->text)
		json_text(json_key(json, "text"), marker->text);
	json_end_object(json);
}

void write_markers(struct gecko *gecko, const struct rows *rows)
{
	struct json_writer *json = &gecko->json;
	const pc_marker_row *all = gecko->profile->markers;
	json_bool(json_key(json, "showMarkersInTimeline"), rows->count > 0);
	json_begin_object(json_key(json, "markers"));
	WRITE_COLUMN(json, "name", rows->count, write_string(gecko, all[rows->items[row]].name));
	WRITE_COLUMN(json, "startTime", rows->count, write_time(json, all[rows->items[row]].start_ns));
	WRITE_COLUMN(json, "endTime", rows->count, write_time(json, marker_end_ns(&all[rows->items[row]])));
	WRITE_COLUMN(json, "phase", rows->count, json_integer(json, marker_phase(&all[rows->items[row]])));
	WRITE_COLUMN(json, "category", rows->count, json_integer(json, PC_CATEGORY_OTHER));
	WRITE_COLUMN(json, "data", rows->count, write_marker_data(json, &all[rows->items[row]]));
	end_table(json, rows->count);
}
