// A thread's markers.
#include "base/buffer.h"
#include "replay.h"

enum marker_phase {
	PHASE_INSTANT,
	PHASE_INTERVAL,
	PHASE_START,
	PHASE_END
};

// A lone field's value, or else "key: value, key: value".
static void describe_marker(const struct replay *replay, const struct texts *strings, const char *type,
                            const struct marker_field *fields, size_t count, struct buffer *out)
{
	for (const struct marker_field *field = fields; field < fields + count; field++) {
		const char *text = field->text;
		if (!text && field->number >= 0 && field->number < UINT32_MAX &&
		    map_find(&replay->document->string_fields, field_key(type, field->key)))
			text = text_at(strings, (int64_t)field->number);
		if (count > 1)
			buffer_format(out, "%s%s: ", field == fields ? "" : ", ", field->key);
		if (text)
			buffer_add_text(out, text);
		else
			buffer_format(out, "%.15g", field->number);
	}
}

void emit_markers(struct replay *replay, const struct track *track, const struct texts *strings)
{
	const struct tables *tables = &track->tables;
	SCOPED(buffer) text = {0};
	SCOPED(map) open_starts = {0}; // by name
	for (size_t row = 0, first = 0, end = 0; row < tables->columns[MARKER_NAME].count; row++, first = end) {
		while (end < track->marker_fields.count && track->marker_fields.items[end].marker == row)
			end++;
		int64_t at = (int64_t)row, name = cell(tables, MARKER_NAME, at),
				phase = cell(tables, MARKER_PHASE, at);
		uint64_t start_ns = event_time(replay, cell(tables, MARKER_START, at));
		uint64_t end_ns =
			phase == PHASE_INSTANT ? start_ns : event_time(replay, cell(tables, MARKER_END, at));
		if (phase == PHASE_START)
			map_insert(&open_starts, (uint64_t)name)->number = start_ns;
		else if (phase == PHASE_END)
			start_ns = MAX(start_ns, map_insert(&open_starts, (uint64_t)name)->number);
		buffer_cut(&text, 0);
		if (end > first)
			describe_marker(replay, strings, text_at(&track->marker_types, at),
			                &track->marker_fields.items[first], end - first, &text);
		pc_marker_event marker = {PC_EVENT(pc_marker_event, PC_EVENT_MARKER, start_ns),
		                          replay->pid,
		                          replay->tid,
		                          start_ns,
		                          MAX(start_ns, end_ns),
		                          text_at(strings, name),
		                          text.size ? text.data : NULL};
		if (marker.name && phase != PHASE_START)
			replay->sink->emit(replay->sink, &marker.header);
	}
}
