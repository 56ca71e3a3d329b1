// The text of macOS's spindump, in its heavy or its timeline form, and the hang and resource reports
// that the system writes with it. Each process has fields, its threads' call trees, and its images.
#include "importing/apple_report.h"
#include "lines/lines.h"
#include "lines/scan.h"

enum section {
	SECTION_OTHER, // the file's header, "Heaviest stack" and statistics
	SECTION_PROCESS,
	SECTION_TREE,
	SECTION_KERNEL_TREE, // old reports count a thread's samples again in a tree of kernel frames
	SECTION_IMAGES,
};

struct reader {
	struct lines lines;
	struct apple_report report;
	enum section section;
	bool is_powerstats; // one tree for all threads, sampled unevenly
	bool has_kernel_trees;
	uint64_t interval_ns;
};

static void reader_deinit(struct reader *reader)
{
	lines_deinit(&reader->lines);
	apple_report_deinit(&reader->report);
}

struct row {
	size_t indent;
	int64_t count;
	bool is_kernel;
	const char *text;
};

// "     *12  name + 22 (kernel + 795174) [0xffffff80002c2226] 1-12"
static bool parse_row(const char *line, struct row *row)
{
	const char *at = scan_blanks(line);
	row->is_kernel = scan_literal(&at, "*");
	row->indent = (size_t)(at - line);
	if (!scan_count(&at, &row->count) || !scan_is_blank(*at))
		return false;
	row->text = scan_blanks(at);
	const char *address = scan_last(row->text, "[0x");
	return address ? strchr(address, ']') != NULL : *row->text == '<';
}

static const char *parse_thread(const char *line)
{
	line = scan_blanks(line);
	if (!scan_literal(&line, "Thread "))
		return NULL;
	return text_starts_with(line, "<multiple>") || scan_is_digit(*line) ? line : NULL;
}

static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	SCOPED(lines) lines = lines_of_head(head, length);
	bool has_tree = false;
	for (const char *line; (line = lines_next(&lines));) {
		struct row row;
		const char *source = scan_field(line, "Data Source");
		if (source && (strstr(source, "tackshots") || strstr(source, "KPerf")))
			return PC_CONFIDENCE_CERTAIN;
		// A crash report has "Thread 0:" and numbered frames too, but no such address.
		has_tree |= parse_thread(line) || scan_field(line, "Powerstats for");
		if (has_tree && parse_row(line, &row) && *row.text != '<')
			return PC_CONFIDENCE_LIKELY;
	}
	return PC_CONFIDENCE_NONE;
}

static void start_process(struct reader *reader, const char *text, bool is_powerstats)
{
	apple_report_flush(&reader->report);
	// Should the text have no pid, the process still is not the last one.
	reader->report.pid++;
	apple_report_start_process(&reader->report, text);
	reader->report.interval_ns = is_powerstats ? 0 : reader->interval_ns;
	reader->is_powerstats = is_powerstats;
	reader->section = SECTION_PROCESS;
}

// The caller frees the text between `opening` and the next quote. NULL when there is none.
static char *quoted_after(const char *text, const char *opening)
{
	const char *start = strstr(text, opening);
	return start && scan_literal(&start, opening) ? text_copy_n(start, strcspn(start, "\"")) : NULL;
}

// `0x1a2b    DispatchQueue "queue"(1)    Thread name "name"    201 samples (1-201)    priority 46`
static void start_thread(struct reader *reader, const char *text)
{
	struct apple_report *report = &reader->report;
	if (!text_read_number(&text, 16, &report->tid))
		report->tid = UINT32_MAX - report->rows.count;
	AUTO_FREE char *name = quoted_after(text, "Thread name \"");
	if (!name)
		name = quoted_after(text, "DispatchQueue \"");
	if (!name)
		name = text_format("Thread 0x%" PRIx64, report->tid);
	emit_thread_name(report->namer.sink, report->pid, report->tid, name);
	outline_close(&report->outline);
	reader->section = SECTION_TREE;
	reader->lines.in_data = true;
}

static bool read_tree_line(struct reader *reader, const char *line, pc_error *error)
{
	struct row row;
	const char *text = scan_blanks(line);
	if (!parse_row(line, &row)) {
		// A thread's state, "<IO tier 0>", stands between the rows.
		if (!text_matches(text + (*text == '*'), "<*>") && !text_equal(text, "User stack:"))
			lines_reject(&reader->lines);
		return true;
	}
	// In a resource report, such rows sort a leaf's samples by the thread's state.
	if (reader->is_powerstats && !strstr(row.text, "[0x") && reader->report.outline.is_open &&
	    row.indent > reader->report.outline.rows.items[0].indent)
		return true;
	return apple_report_add_row(&reader->report, row.indent, row.count, row.text, row.is_kernel, error);
}

static void read_field(struct reader *reader, const char *line)
{
	// "Steps: 1000 (10ms sampling interval)"
	const char *steps = scan_field(line, "Steps"), *open = steps ? strchr(steps, '(') : NULL;
	if (open && strstr(open, "sampling interval"))
		reader->interval_ns = apple_interval_ns(open + 1);
	apple_report_read_field(&reader->report, line);
}

static bool read_line(struct reader *reader, const char *line, pc_error *error)
{
	const char *text = scan_blanks(line), *value;
	if (!*text) {
		if (reader->section > SECTION_PROCESS && !reader->lines.unterminated)
			reader->section = SECTION_PROCESS;
	} else if ((value = scan_field(line, "Process"))) {
		start_process(reader, value, false);
	} else if ((value = scan_field(line, "Powerstats for"))) {
		start_process(reader, value, true);
	} else if (text_starts_with(line, "Heaviest stack") || text_matches(line, "-----*")) {
		reader->section = SECTION_OTHER;
	} else if ((value = parse_thread(line))) {
		start_thread(reader, value);
	} else if (text_equal(text, "Binary Images:")) {
		reader->section = SECTION_IMAGES;
	} else if (text_equal(text, "Kernel stack:")) {
		reader->section = SECTION_KERNEL_TREE;
		reader->has_kernel_trees = true;
	} else if (reader->section == SECTION_IMAGES) {
		if (!apple_report_add_image(&reader->report, line))
			lines_reject(&reader->lines);
	} else if (reader->section == SECTION_TREE ||
	           (reader->section == SECTION_PROCESS && parse_row(line, &(struct row){0}))) {
		reader->section = SECTION_TREE;
		reader->lines.in_data = true;
		return read_tree_line(reader, line, error);
	} else {
		read_field(reader, line);
	}
	return true;
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	SCOPED(reader) reader = {lines_of_input(input), .report.namer.sink = sink};
	for (const char *line; (line = lines_next(&reader.lines));)
		if (!read_line(&reader, line, error))
			return false;
	if (reader.section == SECTION_TREE) {
		reader.lines.cut_short = true;
		outline_cut(&reader.report.outline);
	}
	apple_report_flush(&reader.report);
	if (reader.has_kernel_trees)
		emit_note(sink,
		          "kernel stacks were left out: this old kind of report does not say which user stack each "
		          "belongs to");
	return lines_finish(&reader.lines, sink, error);
}

DEFINE_IMPORTER(probe, import, .name = "import-spindump",
                .summary = "Reads macOS spindump, hang and CPU resource reports")
