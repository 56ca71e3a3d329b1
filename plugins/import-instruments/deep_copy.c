// A call tree from Instruments' Edit > Deep Copy: columns between tabs, with the total weight first
// and the symbol indented by its depth.
#include "amount.h"
#include "importing/namer.h"
#include "importing/outline.h"
#include "lines/lines.h"
#include "lines/scan.h"

struct columns {
	size_t self;   // 0 when there is none
	size_t symbol; // 0 for the last
	char self_unit[8];
};

struct row {
	struct amount total, self;
	size_t indent;
	const char *name;
	size_t name_length;
};

// What the outline does not keep of a row.
struct detail {
	int64_t self;
	double rounding; // of its total and its self weight, and of its children's totals
	uint64_t pid, tid;
};

struct reader {
	struct lines lines;
	struct namer namer;
	struct outline outline;
	VEC(struct detail) details;
	struct columns columns;
	enum measure measure;
};

static void reader_deinit(struct reader *reader)
{
	lines_deinit(&reader->lines);
	namer_deinit(&reader->namer);
	outline_deinit(&reader->outline);
	vec_deinit(&reader->details);
}

static const char *next_cell(const char *cell)
{
	const char *tab = strchr(cell, '\t');
	return tab ? tab + 1 : NULL;
}

// "Weight\tSelf Weight\t\tSymbol Name", "Running Time\tSelf (ms)\t\tSymbol Name" and the like.
static bool parse_header(const char *line, struct columns *columns)
{
	if (!strstr(line, "\tSymbol Name"))
		return false;
	*columns = (struct columns){0};
	size_t index = 0;
	for (const char *cell = line; cell; cell = next_cell(cell), index++) {
		if (text_starts_with(cell, "Symbol Name") && next_cell(cell))
			columns->symbol = index;
		if (columns->self || !text_starts_with(cell, "Self") || text_starts_with(cell, "Self %"))
			continue;
		columns->self = index;
		const char *unit = text_after(cell, "Self (");
		if (unit)
			snprintf(columns->self_unit, sizeof columns->self_unit, "%.7s", unit);
	}
	return true;
}

static bool parse_row(const char *line, const struct columns *columns, struct row *row)
{
	*row = (struct row){0};
	if (!amount_parse(line, "", &row->total))
		return false;
	size_t index = 1;
	for (const char *cell = next_cell(line); cell; cell = next_cell(cell), index++) {
		bool is_symbol = columns->symbol ? index == columns->symbol : !next_cell(cell);
		if (is_symbol && index > MIN(columns->self, 1)) {
			row->indent = strspn(cell, " ");
			row->name = cell + row->indent;
			row->name_length = scan_trimmed_length(row->name, strcspn(row->name, "\t"));
		} else if (index == columns->self && !amount_parse(cell, columns->self_unit, &row->self)) {
			return false;
		}
	}
	return row->name_length > 0;
}

// The usual columns, for rows that were copied without their header.
static const struct columns DEFAULT_COLUMNS = {.self = 1};

static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	SCOPED(lines) lines = lines_of_head(head, length);
	for (const char *line; (line = lines_next(&lines));) {
		struct row row;
		if (parse_header(line, &(struct columns){0}))
			return PC_CONFIDENCE_CERTAIN;
		if (strstr(line, "%\t") && parse_row(line, &DEFAULT_COLUMNS, &row) && row.total.measure)
			return PC_CONFIDENCE_LIKELY;
	}
	return PC_CONFIDENCE_NONE;
}

// Cuts the id off "app (4242)", "Main Thread  0x1a2b" or "Main Thread (0x1a2b)".
static bool cut_id(char *name, const char *mark, unsigned base, const char *ending, uint64_t *id)
{
	const char *at = scan_last(name, mark), *digits = at ? at + strlen(mark) : NULL;
	uint64_t number;
	if (!at || at == name || !text_read_number(&digits, base, &number) || !text_equal(digits, ending))
		return false;
	name[scan_trimmed_length(name, (size_t)(at - name))] = 0;
	*id = number;
	return true;
}

// Rows above the first function can be a process and a thread.
static bool names_owner(struct reader *reader, char *name, struct detail *detail)
{
	if (!detail->pid && cut_id(name, " (", 10, ")", &detail->pid)) {
		emit_process_name(reader->namer.sink, detail->pid, name);
		return true;
	}
	if (!detail->tid &&
	    (cut_id(name, " 0x", 16, "", &detail->tid) || cut_id(name, " (0x", 16, ")", &detail->tid))) {
		emit_thread_name(reader->namer.sink, detail->pid, detail->tid, name);
		return true;
	}
	return false;
}

static bool add_row(struct reader *reader, const struct row *row, pc_error *error)
{
	if (!reader->measure)
		reader->measure = row->total.measure;
	if (!outline_add(&reader->outline, row->indent, weight_round(row->total.value), error))
		return false;
	struct outline_row *added = vec_last(&reader->outline.rows);
	struct detail detail = {weight_round(row->self.value), row->total.rounding + row->self.rounding};
	bool is_top = true;
	if (added->parent != NO_ROW) {
		struct detail *parent = &reader->details.items[added->parent];
		parent->rounding += row->total.rounding;
		detail.pid = parent->pid;
		detail.tid = parent->tid;
		is_top = !reader->outline.rows.items[added->parent].frame.location;
	}
	AUTO_FREE char *name = text_copy_n(row->name, row->name_length);
	if (!is_top || !names_owner(reader, name, &detail))
		added->frame = namer_frame(&reader->namer, &(struct printed_frame){name});
	vec_push(&reader->details, detail);
	return true;
}

// How much a row's total exceeds its self weight and its children, or 0 if rounding explains it.
static double unexplained(const struct reader *reader, size_t index)
{
	const struct outline_row *row = &reader->outline.rows.items[index];
	const struct detail *detail = &reader->details.items[index];
	double gap = (double)row->total - (double)row->children_total - (double)detail->self;
	return gap > detail->rounding || gap < -detail->rounding ? gap : 0;
}

// With Invert Call Tree, a top function's weight is all its own, and its callers share it out again.
static bool is_inverted(const struct reader *reader)
{
	for (size_t i = 0; i < reader->details.count && reader->columns.self; i++)
		if (reader->details.items[i].self == reader->outline.rows.items[i].total &&
		    unexplained(reader, i) < 0)
			return true;
	return false;
}

static void emit_weight(struct reader *reader, const struct detail *detail, int64_t weight,
                        const struct frame_list *frames)
{
	static const pc_value VALUES[] = {[MEASURE_NONE] = {"weight", "count"},
	                                  [MEASURE_CYCLES] = {"cycles", "count"},
	                                  [MEASURE_BYTES] = {"space", "bytes"}};
	pc_value value = VALUES[reader->measure];
	value.amount = weight;
	pc_sample_event sample = {.pid = detail->pid,
	                          .tid = detail->tid ? detail->tid : detail->pid,
	                          .values = &value,
	                          .value_count = value.name ? 1 : 0,
	                          .cpu_ns = value.name ? 0 : weight};
	emit_sample(reader->namer.sink, &sample, frames);
}

static void emit_rows(struct reader *reader)
{
	struct outline *outline = &reader->outline;
	bool inverted = is_inverted(reader), lacks_rows = false;
	for (size_t i = 0; i < outline->rows.count; i++) {
		struct outline_row *row = &outline->rows.items[i];
		const struct detail *detail = &reader->details.items[i];
		// A self weight is rounded far less than a difference of totals.
		bool has_self = reader->columns.self && !inverted;
		int64_t weight = has_self ? detail->self : outline_own_weight(row);
		if (weight) {
			struct frame_list *frames = outline_path(outline, row);
			if (inverted)
				frame_list_reverse(frames);
			emit_weight(reader, detail, weight, frames);
		}
		// A gap that the root's four digits could not show is not worth a warning.
		if (has_self && unexplained(reader, i) > (double)outline->rows.items[0].total / 1e5) {
			lacks_rows = row->is_cut = true;
			emit_weight(reader, detail, weight_round(unexplained(reader, i)),
			            outline_stack(outline, row, reader->namer.sink));
		}
	}
	if (lacks_rows)
		emit_note(reader->namer.sink,
		          "the file is cut short or lacks rows, and their weight is under [cut short]; "
		          "select the root in Instruments and use Edit > Deep Copy");
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	SCOPED(reader) reader = {lines_of_input(input), .namer.sink = sink, .columns = DEFAULT_COLUMNS};
	emit_no_timeline(sink, 0);
	for (const char *line; (line = lines_next(&reader.lines));) {
		struct row row;
		if (parse_header(line, &reader.columns)) {
			outline_close(&reader.outline);
			reader.lines.in_data = true;
		} else if (parse_row(line, &reader.columns, &row) &&
		           (!reader.measure || !row.total.value || row.total.measure == reader.measure)) {
			if (!add_row(&reader, &row, error))
				return false;
			reader.lines.in_data = true;
		} else if (*line) {
			lines_reject(&reader.lines);
		}
	}
	emit_rows(&reader);
	return lines_finish(&reader.lines, sink, error);
}

DEFINE_IMPORTER(probe, import, .name = "import-instruments",
                .summary = "Reads a call tree copied from Instruments with Deep Copy")
