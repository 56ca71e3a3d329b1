// The call graph of FreeBSD's `pmcstat -G`. Each event has a header, "@ NAME [N samples]", and a tree
// for each sampled function, which runs from that function to its callers.
#include "importing/namer.h"
#include "importing/outline.h"
#include "lines/lines.h"
#include "lines/scan.h"

enum {
	MAX_EVENTS = 64
};

struct reader {
	struct lines lines;
	struct namer namer;
	struct outline outline;
	struct buffer event;
	struct buffer module; // printed only where it differs from the line above
	struct text_table events;
	int64_t promised_count, found_count;
};

static void reader_deinit(struct reader *reader)
{
	lines_deinit(&reader->lines);
	namer_deinit(&reader->namer);
	outline_deinit(&reader->outline);
	buffer_deinit(&reader->event);
	buffer_deinit(&reader->module);
	text_table_deinit(&reader->events);
}

// Returns the end of the event's name, or NULL.
static const char *parse_header(const char *line, int64_t *count)
{
	const char *end = text_starts_with(line, "@ ") ? scan_last(line + 2, " [") : NULL,
			   *at = end ? end + 2 : NULL;
	return end && scan_count(&at, count) && text_equal(at, " samples]") ? end : NULL;
}

// "12.88%  [302]      name @ /path": returns where the name starts, or NULL.
static const char *parse_row(const char *line, int64_t *count)
{
	line = scan_blanks(line);
	size_t length = strspn(line, SCAN_DIGITS ".,");
	if (!length || line[length] != '%')
		return NULL;
	line = scan_blanks(line + length + 1);
	return scan_literal(&line, "[") && scan_count(&line, count) && scan_literal(&line, "] ")
	           ? scan_blanks(line)
	           : NULL;
}

static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	SCOPED(lines) lines = lines_of_head(head, length);
	int64_t count;
	for (const char *line; (line = lines_next(&lines));) {
		if (parse_header(line, &count))
			return PC_CONFIDENCE_CERTAIN;
		if (parse_row(line, &count) && strstr(line, " @ /"))
			return PC_CONFIDENCE_LIKELY;
	}
	return PC_CONFIDENCE_NONE;
}

static void flush_tree(struct reader *reader)
{
	const char *event = buffer_text(&reader->event);
	vec_each (row, &reader->outline.rows) {
		// The file has no periods, so each event's value is its share of the samples.
		AUTO_FREE char *name = text_format("%s_samples", event);
		pc_value value = {name, "count", outline_own_weight(row)};
		pc_label label = {"event", event};
		pc_sample_event sample = {.flags = row->is_cut ? PC_SAMPLE_TRUNCATED : 0,
		                          .count = value.amount,
		                          .values = &value,
		                          .labels = &label};
		sample.value_count = sample.label_count = *event && reader->events.texts.count <= MAX_EVENTS;
		if (!sample.count)
			continue;
		struct frame_list *frames = outline_path(&reader->outline, row);
		frame_list_reverse(frames);
		emit_sample(reader->namer.sink, &sample, frames);
		reader->found_count = add_saturating(reader->found_count, sample.count);
	}
	outline_check_counts(&reader->outline, reader->namer.sink);
	outline_clear(&reader->outline);
}

static void finish_event(struct reader *reader)
{
	flush_tree(reader);
	if (reader->found_count < reader->promised_count)
		emit_note(reader->namer.sink,
		          "the header of %s says %" PRId64 " samples, but only %" PRId64
		          " follow: the file is cut short",
		          buffer_text(&reader->event), reader->promised_count, reader->found_count);
	reader->found_count = 0;
}

static bool add_row(struct reader *reader, size_t indent, int64_t count, const char *text, pc_error *error)
{
	const char *at = strstr(text, " @ ");
	if (at) {
		buffer_cut(&reader->module, 0);
		buffer_add_text(&reader->module, at + 3);
	}
	AUTO_FREE char *name = text_copy_n(text, at ? (size_t)(at - text) : strlen(text));
	const char *module = buffer_text(&reader->module);
	struct printed_frame printed = {name, .module = *module ? module : NULL};
	if (text_starts_with(module, "/boot/") || text_ends_with(module, ".ko") ||
	    text_ends_with(module, "/kernel"))
		printed.category = PC_CATEGORY_KERNEL;
	if (!outline_add(&reader->outline, indent, count, error))
		return false;
	vec_last(&reader->outline.rows)->frame = namer_frame(&reader->namer, &printed);
	return true;
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	SCOPED(reader) reader = {lines_of_input(input), .namer.sink = sink};
	emit_no_timeline(sink, 0);
	for (const char *line, *part; (line = lines_next(&reader.lines));) {
		int64_t count;
		if ((part = parse_header(line, &count))) {
			finish_event(&reader);
			buffer_cut(&reader.event, 0);
			buffer_add(&reader.event, line + 2, (size_t)(part - line - 2));
			text_table_add(&reader.events, buffer_text(&reader.event));
			reader.promised_count = count;
			reader.lines.in_data = true;
		} else if ((part = parse_row(line, &count))) {
			size_t indent = (size_t)(scan_blanks(line) - line);
			if (!indent)
				flush_tree(&reader);
			if (!add_row(&reader, indent, count, part, error))
				return false;
			reader.lines.in_data = true;
		} else if (*line) {
			lines_reject(&reader.lines);
		}
	}
	int64_t last_count = reader.outline.rows.count ? reader.outline.rows.items[0].total : 0;
	if (reader.lines.cut_short || add_saturating(reader.found_count, last_count) < reader.promised_count)
		outline_cut(&reader.outline);
	finish_event(&reader);
	if (reader.events.texts.count > 1)
		emit_note(sink, "the sample count mixes %zu events; show one with --value, as in --value %s_samples",
		          reader.events.texts.count, reader.events.texts.items[0]);
	return lines_finish(&reader.lines, sink, error);
}

DEFINE_IMPORTER(probe, import, .name = "import-pmcstat",
                .summary = "Reads the call graphs of FreeBSD's pmcstat -G")
