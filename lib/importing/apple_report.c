#include "importing/apple_report.h"

#include "lines/scan.h"

struct apple_row {
	const char *text;
	uint64_t tid;
	bool is_kernel;
};

struct apple_image {
	uint64_t start, last; // `last` is 0 where the report says ???
	const char *path, *uuid;
};

// A row's text, taken apart in place.
struct apple_frame {
	struct printed_frame printed; // all but the address
	uint64_t abs_addr, rel_addr;
	bool has_abs_addr, has_rel_addr, is_running;
};

void apple_report_deinit(struct apple_report *report)
{
	namer_deinit(&report->namer);
	outline_deinit(&report->outline);
	vec_deinit(&report->rows);
	vec_deinit(&report->images);
	text_table_deinit(&report->texts);
}

static const char *keep(struct apple_report *report, const char *text, size_t length)
{
	uint32_t row = text_table_add_n(&report->texts, text, scan_trimmed_length(text, length));
	return report->texts.texts.items[row];
}

uint64_t apple_interval_ns(const char *text)
{
	static const struct {
		const char *name;
		double ns;
	} units[] = {{"micro", 1e3}, {"us", 1e3}, {"milli", 1e6}, {"ms", 1e6}, {"s", 1e9}};
	double amount = 1;
	scan_decimal(&text, &amount);
	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (text_starts_with(scan_blanks(text), units[i].name))
			return (uint64_t)weight_round(amount * units[i].ns);
	return 0;
}

void apple_report_read_field(struct apple_report *report, const char *line)
{
	const char *value = scan_field(line, "OS Version");
	if (value)
		emit_metadata(report->namer.sink, PC_META_OS, value);
	if (!(value = scan_field(line, "Code Type")) && !(value = scan_field(line, "Architecture")))
		return;
	if (text_starts_with(value, "ARM64") || text_starts_with(value, "arm64"))
		report->arch = "arm64";
	else if (text_starts_with(value, "X86-64") || text_starts_with(value, "x86_64"))
		report->arch = "x86_64";
	else
		report->arch = NULL;
}

void apple_report_start_process(struct apple_report *report, const char *text)
{
	const char *end = strstr(text, " ["), *digits = NULL;
	while (end && !digits) {
		if (scan_is_digit(end[2]))
			digits = end + 2;
		else
			end = strstr(end + 1, " [");
	}
	if (digits)
		text_read_number(&digits, 10, &report->pid);
	report->tid = report->pid;
	emit_process_name(report->namer.sink, report->pid,
	                  keep(report, text, end ? (size_t)(end - text) : strlen(text)));
}

bool apple_report_add_row(struct apple_report *report, size_t indent, int64_t count, const char *text,
                          bool is_kernel, pc_error *error)
{
	vec_push(&report->rows,
	         (struct apple_row){text_table_intern(&report->texts, text), report->tid, is_kernel});
	return outline_add(&report->outline, indent, count, error);
}

// "0x1000 - 0x1fff +name (version) <UUID> /path"
bool apple_report_add_image(struct apple_report *report, const char *line)
{
	struct apple_image image = {0};
	line = scan_blanks(line);
	scan_literal(&line, "*");
	if (!text_starts_with(line, "0x") || !text_read_number(&line, 16, &image.start))
		return false;
	line = scan_blanks(line);
	if (!scan_literal(&line, "-"))
		return false;
	line = scan_blanks(line);
	if (!scan_literal(&line, "???") && !text_read_number(&line, 16, &image.last))
		return false;
	const char *open = strchr(line, '<'), *close = open ? strchr(open, '>') : NULL;
	const char *path = close ? scan_blanks(close + 1) : strchr(line, '/');
	// Offsets into such a segment of a kernel collection do not count from the start of its file.
	if (close && !strstr(line, "__TEXT_EXEC"))
		image.uuid = keep(report, open + 1, (size_t)(close - open - 1));
	if (path && *path == '/')
		image.path = keep(report, path, strlen(path));
	vec_push(&report->images, image);
	return true;
}

static int compare_images(const void *a, const void *b)
{
	return COMPARE(((const struct apple_image *)a)->start, ((const struct apple_image *)b)->start);
}

static const struct apple_image *find_image(const struct apple_report *report,
                                            const struct apple_frame *frame)
{
	size_t low = 0, high = report->images.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (report->images.items[middle].start <= frame->abs_addr)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || !frame->has_abs_addr)
		return NULL;
	const struct apple_image *image = &report->images.items[low - 1];
	bool is_inside = frame->has_rel_addr ? frame->abs_addr - frame->rel_addr == image->start
	                                     : frame->abs_addr <= image->last;
	return is_inside ? image : NULL;
}

static char *cut_at(char *text, const char *at)
{
	text[scan_trimmed_length(text, (size_t)(at - text))] = 0;
	return text;
}

static void take_source(struct apple_frame *frame, char *place)
{
	frame->printed.line = scan_cut_line_number(place);
	frame->printed.file = frame->printed.line ? place : NULL;
}

// Cuts off "[0x1f00,0x1f08]" and what follows: a source line from sample, a state from spindump.
static void take_address(struct apple_frame *frame, char *text)
{
	char *open = (char *)scan_last(text, "[0x"), *close = open ? strchr(open, ']') : NULL;
	if (!close)
		return;
	const char *digits = open + 1;
	frame->has_abs_addr = text_read_number(&digits, 16, &frame->abs_addr);
	frame->is_running = strstr(close, "(running");
	take_source(frame, (char *)scan_blanks(close + 1));
	cut_at(text, open);
}

// sample's "(in app) + 12" and "(in app)  load address 0x1000 + 0xf00".
static bool take_sample_module(struct apple_frame *frame, char *text)
{
	char *open = (char *)scan_last(text, " (in "), *close = open ? strrchr(open, ')') : NULL;
	if (!close)
		return false;
	const char *offset = strstr(close, "load address") ? strstr(close, " + ") : NULL;
	frame->has_rel_addr =
		offset && scan_literal(&offset, " + ") && text_read_number(&offset, 16, &frame->rel_addr);
	*close = 0;
	if (!text_equal(open, " (in <unknown binary>"))
		frame->printed.module = open + strlen(" (in ");
	cut_at(text, open);
	return true;
}

// spindump's "(app + 3840)", "(main.c:7,3 in app + 3840)", "(main.c in app + 3840)" and "(<UUID> + 3840)".
static void take_spindump_module(struct apple_frame *frame, char *text)
{
	char *close = text + strlen(text) - (*text != 0);
	char *open = *close == ')' ? (char *)scan_opening(text, close) : NULL;
	const char *plus = open ? scan_last(open, " + ") : NULL, *digits = plus ? plus + 3 : NULL;
	if (!digits || open == text || !text_read_number(&digits, 10, &frame->rel_addr) || digits != close)
		return;
	frame->has_rel_addr = true;
	char *module = cut_at(open + 1, plus), *in = strstr(module, " in ");
	if (in && module + strcspn(module, ":.<") < in) {
		take_source(frame, cut_at(module, in));
		module = in + strlen(" in ");
	}
	if (text_matches(module, "<*>"))
		frame->printed.uuid = module = cut_at(module + 1, module + strlen(module) - 1);
	frame->printed.module = module;
	cut_at(text, open);
}

static struct apple_frame parse_frame(char *text)
{
	struct apple_frame frame = {0};
	take_address(&frame, text);
	if (!take_sample_module(&frame, text))
		take_spindump_module(&frame, text);
	scan_cut_suffix(text, " + ", SCAN_DIGITS ",.");
	if (text_starts_with(text, "0x") && text_to_number(text, 16, &frame.abs_addr))
		frame.has_abs_addr = true;
	else if (!text_equal(text, "???"))
		frame.printed.name = text;
	if (text_matches(text, "<*>") && !frame.has_abs_addr)
		frame.printed.category = PC_CATEGORY_OTHER;
	return frame;
}

static pc_frame make_frame(struct apple_report *report, const struct apple_frame *frame, bool is_caller)
{
	struct printed_frame printed = frame->printed;
	const struct apple_image *image = find_image(report, frame);
	if (image && (image->path || printed.module)) {
		printed.module = image->path ? image->path : printed.module;
		printed.uuid = image->uuid;
		printed.address = frame->abs_addr - image->start;
		printed.has_address = true;
	} else {
		printed.module = printed.name || frame->has_rel_addr ? printed.module : NULL;
		printed.address = printed.module ? frame->rel_addr : frame->abs_addr;
		printed.has_address = printed.module ? frame->has_rel_addr : frame->has_abs_addr;
	}
	// A caller's address is where the call returns to.
	printed.address -= is_caller && printed.uuid && printed.address;
	printed.arch = report->arch;
	return namer_frame(&report->namer, &printed);
}

void apple_report_flush(struct apple_report *report)
{
	pc_sink *sink = report->namer.sink;
	emit_no_timeline(sink, report->interval_ns);
	vec_sort(&report->images, compare_images);
	for (size_t i = 0; i < report->rows.count; i++) {
		const struct apple_row *source = &report->rows.items[i];
		struct outline_row *row = &report->outline.rows.items[i];
		struct apple_frame frame = {0};
		AUTO_FREE char *text = text_copy(source->text);
		if (text) {
			frame = parse_frame(text);
			if (source->is_kernel)
				frame.printed.category = PC_CATEGORY_KERNEL;
			row->frame = make_frame(report, &frame, row->has_children);
		}
		int64_t count = outline_own_weight(row);
		if (!count)
			continue;
		// Every thread is sampled, waiting or not, so the time is the clock's and not the CPU's.
		pc_value wall = {"wall", "nanoseconds", weight_times(count, report->interval_ns)};
		pc_sample_event sample = {.pid = report->pid,
		                          .tid = source->tid,
		                          .count = count,
		                          .values = &wall,
		                          .cpu_ns = frame.is_running ? wall.amount : 0,
		                          .value_count = report->interval_ns ? 1 : 0};
		emit_sample(sink, &sample, outline_stack(&report->outline, row, sink));
	}
	emit_default_value(sink, PC_VALUE_SAMPLES);
	outline_check_counts(&report->outline, sink);
	outline_clear(&report->outline);
	report->rows.count = report->images.count = 0;
}
