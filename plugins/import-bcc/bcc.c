// The text of bcc's `profile` and `offcputime`. An entry is a stack, leaf first and with "--" after the
// kernel's part, then "-  COMM (PID)", and then its value.
#include "importing/bpf_stacks.h"
#include "lines/lines.h"
#include "lines/scan.h"

struct reader {
	struct lines lines;
	struct namer namer;
	struct text_table texts;
	VEC(const char *) entry;
	size_t kernel_count; // of the entry's lines
	struct frame_list frames;
	struct map name_of_pid;
	uint64_t pid, tid;
	bool awaits_value, is_off_cpu;
};

static void reader_deinit(struct reader *reader)
{
	lines_deinit(&reader->lines);
	namer_deinit(&reader->namer);
	text_table_deinit(&reader->texts);
	vec_deinit(&reader->entry);
	frame_list_deinit(&reader->frames);
	map_deinit(&reader->name_of_pid);
}

// Gives the COMM's start, and its length through *length, or NULL for another kind of line.
static const char *parse_process(const char *text, size_t *length, uint64_t *pid)
{
	const char *open = strrchr(text, '('), *digits = open ? open + 1 : "";
	if (*text != '-' || !scan_is_blank(text[1]) || !text_read_number(&digits, 10, pid) ||
	    !text_equal(digits, ")") || *pid > UINT32_MAX)
		return NULL;
	const char *name = scan_blanks(text + 1);
	*length = scan_trimmed_length(name, (size_t)(open - name));
	return name;
}

static bool parse_value(const char *text, int64_t *value)
{
	return scan_count(&text, value) && !*text;
}

static bool is_heading(const char *line)
{
	return text_matches(line, "Sampling at * Hertz of *") ||
	       text_matches(line, "Sampling every * by *stack*") ||
	       text_starts_with(line, "Tracing off-CPU time (us)");
}

static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	SCOPED(lines) lines = lines_of_head(head, length);
	bool after_process = false, has_heading = false;
	for (const char *line; (line = lines_next(&lines));) {
		if (!*line)
			continue;
		if (after_process && parse_value(scan_blanks(line), &(int64_t){0}))
			return PC_CONFIDENCE_LIKELY + 2;
		after_process = parse_process(scan_blanks(line), &(size_t){0}, &(uint64_t){0});
		has_heading |= is_heading(line);
	}
	// Folded stacks may follow the same heading.
	return has_heading ? PC_CONFIDENCE_WEAK - 1 : PC_CONFIDENCE_NONE;
}

static void read_heading(struct reader *reader, const char *line)
{
	uint64_t rate;
	reader->is_off_cpu = text_starts_with(line, "Tracing");
	if (scan_literal(&line, "Sampling at ") && text_read_number(&line, 10, &rate) && rate)
		emit_no_timeline(reader->namer.sink, NS_PER_SECOND / rate);
}

static void name_process(struct reader *reader, const char *name, size_t length)
{
	// Threads of one process have COMMs of their own, and no ids.
	uint64_t row = text_table_add_n(&reader->texts, name, length);
	struct map_slot *known = map_insert(&reader->name_of_pid, reader->pid);
	if (!known->number)
		emit_process_name(reader->namer.sink, reader->pid, reader->texts.texts.items[row]);
	known->number = known->number ? known->number : row + 1;
	reader->tid = known->number == row + 1 ? reader->pid : (row + 1) << 32;
	emit_thread_name(reader->namer.sink, reader->pid, reader->tid, reader->texts.texts.items[row]);
}

static void finish_entry(struct reader *reader, int64_t value)
{
	pc_sample_event sample = {.pid = reader->pid, .tid = reader->tid};
	*(reader->is_off_cpu ? &sample.off_cpu_ns : &sample.count) =
		weight_times(value, reader->is_off_cpu ? NS_PER_US : 1);
	// "--" is printed only on request.
	for (size_t i = 0; i < reader->entry.count; i++)
		if (bpf_is_kernel_root(reader->entry.items[i]))
			reader->kernel_count = MAX(reader->kernel_count, i + 1);
	reader->frames.count = 0;
	for (size_t i = 0; i < reader->entry.count; i++) {
		const char *text = reader->entry.items[i];
		if (text_equal(text, "[Missed User Stack]"))
			sample.flags = PC_SAMPLE_TRUNCATED;
		else
			vec_push(&reader->frames, bpf_frame(&reader->namer, text, i < reader->kernel_count));
	}
	if (reader->entry.count - reader->kernel_count == BPF_MAX_FRAMES)
		sample.flags = PC_SAMPLE_TRUNCATED;
	if (value)
		emit_sample(reader->namer.sink, &sample, &reader->frames);
}

static void forget_entry(struct reader *reader)
{
	reader->entry.count = reader->kernel_count = 0;
	reader->awaits_value = false;
}

static void read_line(struct reader *reader, const char *line)
{
	const char *text = scan_blanks(line), *name;
	size_t length;
	int64_t value;
	if (is_heading(line)) {
		forget_entry(reader); // the compiler's warnings may be indented too
		read_heading(reader, line);
	} else if (text_matches(line, "WARNING: * stack traces *")) {
		emit_note(reader->namer.sink, "bcc said: %s", line);
	} else if (reader->awaits_value && parse_value(text, &value)) {
		finish_entry(reader, value);
		forget_entry(reader);
	} else if ((name = parse_process(text, &length, &reader->pid))) {
		name_process(reader, name, length);
		reader->awaits_value = reader->lines.in_data = true;
	} else if (text == line || reader->awaits_value) {
		// An entry that has lost its value must not lend its frames to the next.
		if (text != line || !reader->lines.in_data)
			forget_entry(reader);
		lines_reject(&reader->lines);
		if (text != line)
			read_line(reader, line);
	} else if (text_equal(text, "--")) {
		reader->kernel_count = reader->entry.count;
	} else {
		vec_push(&reader->entry, text_table_intern(&reader->texts, text));
	}
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	SCOPED(reader) reader = {lines_of_input(input), .namer.sink = sink};
	emit_no_timeline(sink, 0);
	for (const char *line; (line = lines_next(&reader.lines));) {
		if (*line)
			read_line(&reader, line);
		if (!frame_count_check(reader.entry.count, error))
			return fail_within(error, "line %" PRIu64, reader.lines.number);
	}
	reader.lines.cut_short |= reader.entry.count || reader.awaits_value;
	return lines_finish(&reader.lines, sink, error);
}

DEFINE_IMPORTER(probe, import, .name = "import-bcc",
                .summary = "Reads the text of bcc's profile and offcputime")
