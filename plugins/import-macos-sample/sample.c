// The report of macOS's `sample`, which is also what Activity Monitor's Sample Process saves.
#include "importing/apple_report.h"
#include "lines/lines.h"
#include "lines/scan.h"

enum section {
	SECTION_HEADER,
	SECTION_GRAPH,
	SECTION_SUMMARIES,
	SECTION_IMAGES,
};

struct reader {
	struct lines lines;
	struct apple_report report;
	enum section section;
	bool graph_may_end; // a blank line follows its last row
};

static void reader_deinit(struct reader *reader)
{
	lines_deinit(&reader->lines);
	apple_report_deinit(&reader->report);
}

// "    +   ! 825 name": returns where the name starts, or NULL. The marks only guide the eye.
static const char *parse_row(const char *line, size_t *indent, int64_t *count)
{
	*indent = strspn(line, " \t+!:|");
	line += *indent;
	return scan_count(&line, count) && scan_is_blank(*line) ? scan_blanks(line) : NULL;
}

static bool is_thread_row(const char *line)
{
	size_t indent;
	int64_t count;
	const char *text = parse_row(line, &indent, &count);
	return text && text_starts_with(text, "Thread_");
}

static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	SCOPED(lines) lines = lines_of_head(head, length);
	for (const char *line; (line = lines_next(&lines));) {
		if (text_starts_with(scan_blanks(line), "Analysis of sampling "))
			return PC_CONFIDENCE_CERTAIN;
		if (is_thread_row(line))
			return PC_CONFIDENCE_LIKELY;
	}
	return PC_CONFIDENCE_NONE;
}

// "NAME (pid 123) every 1 millisecond", or from Mac OS X 10.4, "pid 123 every 10.000000 milliseconds".
static void start_report(struct reader *reader, const char *text)
{
	struct apple_report *report = &reader->report;
	apple_report_flush(report);
	const char *pid = scan_last(text, "pid "), *every = scan_last(text, " every ");
	report->interval_ns = every ? apple_interval_ns(every + strlen(" every ")) : 0;
	if (pid) {
		AUTO_FREE char *name = text_copy_n(text, pid - text > 2 ? (size_t)(pid - text - 2) : 0);
		pid += strlen("pid ");
		text_read_number(&pid, 10, &report->pid);
		emit_process_name(report->namer.sink, report->pid, *name ? name : NULL);
	}
	reader->section = SECTION_HEADER;
}

// "123: name", "123   DispatchQueue_1: queue  (serial)" or "<multiple>   DispatchQueue_7: queue".
static void start_thread(struct apple_report *report, const char *text)
{
	size_t length = strcspn(text, ": \t");
	AUTO_FREE char *id = text_copy_n(text, length);
	if (!text_to_number(id, 10, &report->tid) && !text_to_number(id, 16, &report->tid))
		report->tid = UINT32_MAX - report->rows.count;
	const char *start = scan_blanks(text + length + (text[length] == ':'));
	if (text_starts_with(start, "DispatchQueue_") && strstr(start, ": "))
		start = strstr(start, ": ") + 2;
	const char *end = strstr(start, "  ");
	AUTO_FREE char *name = *start ? text_copy_n(start, end ? (size_t)(end - start) : strlen(start))
	                              : text_format("Thread_%s", id);
	emit_thread_name(report->namer.sink, report->pid, report->tid, name);
}

static bool read_graph_line(struct reader *reader, const char *line, pc_error *error)
{
	size_t indent;
	int64_t count;
	const char *text = parse_row(line, &indent, &count);
	// The graph is never the end of a report, so a last line without an end may lack part of its name.
	if (!text || (reader->lines.unterminated && !text_ends_with(text, "]"))) {
		lines_reject(&reader->lines);
		return true;
	}
	struct apple_report *report = &reader->report;
	reader->graph_may_end = false;
	bool is_root = !report->outline.is_open || indent <= report->outline.rows.items[0].indent;
	if (is_root && scan_literal(&text, "Thread_")) {
		start_thread(report, text);
		text = NULL;
	}
	return apple_report_add_row(report, indent, count, text, false, error);
}

static bool read_line(struct reader *reader, const char *line, pc_error *error)
{
	const char *text = scan_blanks(line), *value;
	if (!*text) {
		reader->graph_may_end = !reader->lines.unterminated;
	} else if (scan_literal(&text, "Analysis of sampling ")) {
		start_report(reader, text);
	} else if (text_equal(text, "Call graph:")) {
		reader->section = SECTION_GRAPH;
		reader->lines.in_data = true;
	} else if (text_starts_with(text, "Total number in stack") ||
	           text_starts_with(text, "Sort by top of stack") ||
	           text_starts_with(text, "Sample analysis of process")) {
		reader->section = SECTION_SUMMARIES;
	} else if (text_starts_with(text, "Binary Images")) {
		reader->section = SECTION_IMAGES;
	} else if (reader->section == SECTION_GRAPH ||
	           (reader->section == SECTION_HEADER && is_thread_row(line))) {
		reader->section = SECTION_GRAPH;
		reader->lines.in_data = true;
		return read_graph_line(reader, line, error);
	} else if (reader->section == SECTION_IMAGES) {
		if (!apple_report_add_image(&reader->report, line))
			lines_reject(&reader->lines);
	} else if (reader->section == SECTION_HEADER && (value = scan_field(text, "Process"))) {
		apple_report_start_process(&reader->report, value);
	} else if (reader->section == SECTION_HEADER) {
		apple_report_read_field(&reader->report, text);
	}
	return true;
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	SCOPED(reader) reader = {lines_of_input(input), .report.namer.sink = sink};
	for (const char *line; (line = lines_next(&reader.lines));)
		if (!read_line(&reader, line, error))
			return false;
	if (reader.section == SECTION_GRAPH && !reader.graph_may_end) {
		reader.lines.cut_short = true;
		outline_cut(&reader.report.outline);
	}
	apple_report_flush(&reader.report);
	return lines_finish(&reader.lines, sink, error);
}

DEFINE_IMPORTER(probe, import, .name = "import-macos-sample",
                .summary = "Reads the reports of macOS sample and Activity Monitor")
