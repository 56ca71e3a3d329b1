// The text that `perf script` prints, and simpleperf's report_sample.py too.
#include "fields.h"
#include "importing/namer.h"
#include "importing/perf_events.h"
#include "lines/lines.h"
#include "lines/scan.h"

enum {
	LONGEST_BANNER = 10 // in lines, above samples that have few fields
};

// The sample whose lines are being read.
struct pending {
	bool is_open;
	bool is_certain; // else its first line is a header only if frames follow
	bool is_truncated;
	struct header header;
	struct buffer line; // which `header` points into
	uint64_t line_number;
	struct buffer frame_text; // the last frame, which a line with its source may still follow
	struct frame_list frames;
};

struct reader {
	struct lines lines;
	struct namer namer;
	struct perf_events events;
	struct pending sample;
	struct text_table comms;
	struct map comm_of_thread;
	bool has_started, has_times, frames_have_dso;
};

static void reader_deinit(struct reader *reader)
{
	lines_deinit(&reader->lines);
	namer_deinit(&reader->namer);
	perf_events_deinit(&reader->events);
	buffer_deinit(&reader->sample.line);
	buffer_deinit(&reader->sample.frame_text);
	frame_list_deinit(&reader->sample.frames);
	text_table_deinit(&reader->comms);
	map_deinit(&reader->comm_of_thread);
}

// perf indents a frame with a tab, and pads its address to 16 digits.
static bool is_frame_line(const char *line)
{
	const char *text = scan_blanks(line);
	return frame_is_valid(text) && (text != line || strcspn(text, " ") >= 8);
}

// Cuts " (DSO)" off the text, and returns the DSO or NULL.
static char *cut_dso(char *text)
{
	size_t length = strlen(text);
	char *open = length && text[length - 1] == ')' ? (char *)scan_opening(text, text + length - 1) : NULL;
	if (!open || (open != text && open[-1] != ' '))
		return NULL;
	text[length - 1] = 0;
	text[scan_trimmed_length(text, (size_t)(open - text))] = 0;
	scan_cut_suffix(open + 1, "+0x", SCAN_HEX_DIGITS);
	return open + 1;
}

// "  main.c:12", "  main.c:12 (inlined)" or "  libc.so.6[2724a]"
static bool is_source_line(const char *line)
{
	// A sample without a stack is indented like this too, when its COMM has 14 characters.
	if (!text_starts_with(line, "  ") || scan_is_blank(line[2]) || header_parse(line, &(struct header){0}))
		return false;
	AUTO_FREE char *text = text_copy(line);
	cut_dso(text);
	return text_matches(text, "*[*]") || scan_cut_suffix(text, ":", SCAN_DIGITS "?");
}

// A column of numbers can look like addresses, but no symbol starts with a digit.
static bool has_symbol_or_nothing(const char *frame)
{
	const char *symbol = scan_blanks(frame + strcspn(frame, " \t"));
	return !scan_is_digit(symbol[*symbol == '(']) || text_starts_with(symbol, "0x");
}

static bool ends_in_dso(const char *line)
{
	return text_matches(line, "* (/*)") || text_matches(line, "* ([*])");
}

// Whether the address that starts at `frame` has been padded as perf does it.
static bool is_padded(const char *line, const char *frame)
{
	size_t end = (size_t)(frame - line) + strcspn(frame, " ");
	return end - scan_trimmed_length(line, (size_t)(frame - line)) >= 16;
}

// A frame is proof when it comes with a time or a DSO. With fewer fields perf's lines are like those of
// any table, so then nearly all lines have to fit.
static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	SCOPED(lines) lines = lines_of_head(head, length);
	bool has_comments = false, has_frames = false, has_full_headers = false, after_time = false;
	size_t fit_count = 0, other_count = 0;
	for (const char *line; (line = lines_next(&lines));) {
		has_comments |= text_starts_with(line, "# perf version") || text_starts_with(line, "# captured on");
		if (*line == '#' || !*line || line_is_prompt(line))
			continue;
		struct header header;
		header_parse(line, &header);
		bool is_below = is_frame_line(line) && !header.has_time && (*line == '\t' || !header.frame);
		const char *frame = is_below ? scan_blanks(line) : header.frame;
		frame = frame && has_symbol_or_nothing(frame) ? frame : NULL;
		bool is_exact = frame && (is_padded(line, frame) || (is_below && *line == '\t'));
		if ((frame && (is_below ? after_time : header.has_time)) ||
		    (frame && is_padded(line, frame) && ends_in_dso(line)))
			return PC_CONFIDENCE_LIKELY;
		after_time = header.has_time;
		has_full_headers |= header.has_time && header.has_tid && header.event;
		// A listing of symbols starts its lines with full addresses too, but perf indents them.
		has_frames |= is_exact && (!is_below || scan_is_blank(*line));
		if (is_exact || header.has_time ||
		    (!header.frame && (header.has_tid || header.event || header.period)))
			fit_count++;
		else if (!is_source_line(line) && strcspn(line, " \t") < strlen(line))
			other_count += fit_count || lines.number > LONGEST_BANNER;
	}
	if ((has_full_headers && fit_count > other_count) || (has_frames && fit_count > 10 * other_count + 1))
		return PC_CONFIDENCE_WEAK + 1;
	return has_comments ? PC_CONFIDENCE_WEAK - 1 : PC_CONFIDENCE_NONE;
}

static uint32_t category_of(const char *dso, uint64_t address)
{
	const char *name = text_file_name(dso);
	if (text_matches(name, "perf-*.map") || text_matches(name, "jitted-*.so") ||
	    text_starts_with(dso, "[JIT"))
		return PC_CATEGORY_JIT;
	bool is_kernel =
		text_starts_with(name, "[kernel.") || text_starts_with(name, "vmlinux") ||
		text_ends_with(name, ".ko") || text_matches(name, "*.ko.*") ||
		(address >> 48 == 0xffff && !text_equal(dso, "[unknown]") && !text_equal(dso, "[vsyscall]"));
	return is_kernel ? PC_CATEGORY_KERNEL : PC_CATEGORY_USER;
}

// "IP SYMBOL+0xOFFSET (DSO)", and after a line feed the "FILE:LINE" of -F srcline.
static pc_frame parse_frame(struct reader *reader, const char *whole)
{
	struct printed_frame printed = {0};
	text_read_number(&whole, 16, &printed.address);
	AUTO_FREE char *text = text_copy(scan_blanks(whole));
	char *source = strchr(text, '\n');
	if (source) {
		*source++ = 0;
		cut_dso(source);
		printed.line = scan_cut_line_number(source);
		printed.file = printed.line ? source : NULL;
	}
	const char *dso = cut_dso(text);
	reader->frames_have_dso |= dso != NULL;
	scan_cut_suffix(text, "+0x", SCAN_HEX_DIGITS);
	printed.category = category_of(dso ? dso : "", printed.address);
	if (*text && !text_equal(text, "[unknown]"))
		printed.name = text;
	if (dso && *dso && !text_equal(dso, "[unknown]") && !text_equal(dso, "inlined"))
		printed.module = dso;
	// Whether an address counts from the start of its DSO depends on the version of perf.
	printed.has_address = !printed.module;
	// Java's perf map agents join a method and those inlined into it. Other names may hold an arrow too.
	printed.is_inline_chain = (printed.category == PC_CATEGORY_JIT || !dso) && strstr(text, "->") &&
	                          !strstr(text, "operator") && !strstr(text, " ->") &&
	                          !text_starts_with(text, "RegExp");
	return namer_frame(&reader->namer, &printed);
}

static void flush_frame(struct reader *reader)
{
	struct buffer *text = &reader->sample.frame_text;
	if (!text->size)
		return;
	pc_frame *frame = namer_remembered(&reader->namer, text->data);
	if (!frame->location)
		*frame = parse_frame(reader, text->data);
	vec_push(&reader->sample.frames, *frame);
	buffer_cut(text, 0);
}

// Without -F pid, each thread has to stand as a process of its own.
static void identify_thread(struct reader *reader, const struct header *header, pc_sample_event *sample)
{
	uint32_t comm = text_table_add_n(&reader->comms, header->comm, header->comm_length);
	sample->pid = header->has_tid ? header->pid : comm;
	sample->tid = header->has_tid ? header->tid : comm;
	struct map_slot *known = map_insert(&reader->comm_of_thread, sample->pid << 32 ^ sample->tid);
	if (known->number == comm + UINT64_C(1) || !header->comm_length)
		return;
	known->number = comm + UINT64_C(1);
	const char *name = reader->comms.texts.items[comm];
	struct map_slot *leader = map_insert(&reader->comm_of_thread, sample->pid << 32 ^ sample->pid);
	if (sample->pid == sample->tid || !leader->number)
		emit_process_name(reader->namer.sink, sample->pid, name);
	leader->number = leader->number ? leader->number : UINT64_MAX;
	emit_thread_name(reader->namer.sink, sample->pid, sample->tid, name);
}

static void finish_sample(struct reader *reader)
{
	struct pending *pending = &reader->sample;
	const struct header *header = &pending->header;
	if (!pending->is_open)
		return;
	pending->is_open = false;
	if (!pending->is_certain) {
		lines_reject_earlier(&reader->lines, pending->line_number, buffer_text(&pending->line));
		return;
	}
	flush_frame(reader);
	pending->is_truncated |= pending->frames.count == PERF_MAX_CHAIN;
	if (!reader->has_started && !header->has_time)
		emit_no_timeline(reader->namer.sink, 0);
	reader->has_started = true;
	pc_sample_event sample = {.header.time_ns = header->time_ns, .cpu = (uint32_t)header->cpu};
	sample.flags =
		(header->has_cpu ? PC_SAMPLE_HAS_CPU : 0) | (pending->is_truncated ? PC_SAMPLE_TRUNCATED : 0);
	identify_thread(reader, header, &sample);
	AUTO_FREE char *event = text_copy_n(header->event ? header->event : "", header->event_length);
	perf_events_emit(&reader->events, perf_events_add(&reader->events, event), header->period, sample,
	                 &pending->frames, reader->namer.sink);
}

// The text of a frame on the last line is whole only if it ends as the others do.
static bool is_cut_frame(const struct reader *reader, const char *text)
{
	return reader->lines.unterminated && reader->frames_have_dso && !text_matches(text, "* (*)");
}

static void start_sample(struct reader *reader, const char *line)
{
	finish_sample(reader);
	struct pending *pending = &reader->sample;
	buffer_cut(&pending->line, 0);
	buffer_add_text(&pending->line, line);
	const struct header *header = &pending->header;
	bool is_header = header_parse(buffer_text(&pending->line), &pending->header);
	// Prose can end in a colon as an event does.
	pending->is_certain =
		is_header && (header->has_time || header->has_tid || header->period || header->frame);
	if (reader->lines.unterminated && (!header->frame || is_cut_frame(reader, header->frame)))
		pending->is_certain = false;
	// Every sample has the same fields.
	reader->has_times |= pending->is_certain && header->has_time;
	pending->is_certain &= header->has_time == reader->has_times;
	pending->is_open = true;
	pending->is_truncated = false;
	pending->line_number = reader->lines.number;
	pending->frames.count = 0;
	buffer_cut(&pending->frame_text, 0);
	buffer_add_text(&pending->frame_text, header->frame ? header->frame : "");
	reader->lines.in_data |= pending->is_certain;
}

static void add_frame(struct reader *reader, const char *text)
{
	struct pending *pending = &reader->sample;
	// Such a frame has lost its sample, and must not make one up.
	if (reader->has_times && !(pending->is_open && pending->header.has_time)) {
		finish_sample(reader);
		lines_reject(&reader->lines);
		return;
	}
	if (!pending->is_open)
		start_sample(reader, "");
	// What looked like a frame on the header's line was a data address: the stack has the real one.
	if (pending->header.frame)
		buffer_cut(&pending->frame_text, 0);
	pending->header.frame = NULL;
	pending->is_certain = reader->lines.in_data = true;
	flush_frame(reader);
	if (is_cut_frame(reader, text))
		reader->lines.cut_short = true;
	else
		buffer_add_text(&pending->frame_text, text);
}

static void read_comment(struct reader *reader, const char *line)
{
	static const char *const keys[][2] = {{"# cmdline :", PC_META_COMMAND},
	                                      {"# cpudesc :", PC_META_CPU},
	                                      {"# nrcpus online :", PC_META_CPU_COUNT}};
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (scan_literal(&line, keys[i][0]))
			emit_metadata(reader->namer.sink, keys[i][1], scan_blanks(line));
}

static bool continues_stack(const struct reader *reader, const char *line)
{
	if (!is_frame_line(line))
		return false;
	// A padded COMM such as "dd" or "cc1" reads as an address too.
	struct header header;
	const struct pending *pending = &reader->sample;
	return *line == '\t' ||
	       (pending->is_open && !pending->header.frame && !(header_parse(line, &header) && header.has_time) &&
	        (pending->is_certain || strcspn(scan_blanks(line), " ") + strspn(line, " ") > 17));
}

static void read_line(struct reader *reader, const char *line)
{
	struct pending *pending = &reader->sample;
	struct header header;
	if (!*line) {
		if (reader->lines.unterminated)
			reader->lines.cut_short |= pending->is_open;
		else
			finish_sample(reader);
	} else if (continues_stack(reader, line)) {
		add_frame(reader, scan_blanks(line));
	} else if (*line == '#' && (!line[1] || line[1] == ' ')) {
		read_comment(reader, line);
	} else if (header_is_record(line)) {
		finish_sample(reader);
		const char *lost = strstr(line, "PERF_RECORD_");
		uint64_t count;
		if (scan_literal(&lost, "PERF_RECORD_LOST lost ") && text_to_number(lost, 10, &count))
			emit_lost(reader->namer.sink, count, PERF_LOSS_REASON);
	} else if (pending->is_open && pending->frame_text.size && is_source_line(line)) {
		buffer_format(&pending->frame_text, "\n%s", scan_blanks(line));
	} else if (pending->is_open && pending->is_certain && !pending->header.frame &&
	           !(header_parse(line, &header) && (header.has_time || header.has_tid))) {
		lines_reject(&reader->lines);
	} else {
		start_sample(reader, line);
	}
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	const pc_host *host = self;
	SCOPED(reader) reader = {lines_of_input(input), .namer.sink = sink,
	                         .events.wanted = host->option_text(host, "event", 0)};
	for (const char *line; (line = lines_next(&reader.lines));) {
		const char *extras = *line == '\t' ? NULL : line_find_extras(line);
		AUTO_FREE char *shortened = extras ? text_copy_n(line, (size_t)(extras - line)) : NULL;
		read_line(&reader, shortened ? shortened : line);
		if (!frame_count_check(reader.sample.frames.count + 1, error))
			return fail_within(error, "line %" PRIu64, reader.lines.number);
	}
	reader.sample.is_truncated = reader.lines.cut_short;
	finish_sample(&reader);
	return lines_finish(&reader.lines, sink, error) && perf_events_finish(&reader.events, sink, error);
}

static const pc_option OPTIONS[] = {PERF_EVENTS_OPTION};

DEFINE_IMPORTER(probe, import, .name = "import-perf-script",
                .summary = "Reads the text of Linux's perf script", PC_OPTIONS(OPTIONS))
