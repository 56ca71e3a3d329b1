// DTrace's aggregations of stacks, such as `@[execname, stack(), ustack()] = count()`. An entry is its
// keys in order, each stack leaf first and a blank line between two stacks, and then its value.
#include "importing/namer.h"
#include "lines/lines.h"
#include "lines/scan.h"

enum {
	// libdtrace pads a 32-bit key, such as a pid, to this width, and a value to a greater one.
	NUMBER_KEY_WIDTH = 9,
	KEY_INDENT = 2,
};

struct entry_line {
	const char *text;
	uint32_t stack; // which of the entry's stacks it is in
};

struct reader {
	struct lines lines;
	struct namer namer;
	VEC(struct entry_line) entry;
	uint32_t stack, kernel_stack; // from 1; 0 when no stack is the kernel's
	struct buffer key, scratch;
	struct text_table texts, keys;
	struct frame_list frames;
	size_t value_width;
};

static void reader_deinit(struct reader *reader)
{
	lines_deinit(&reader->lines);
	namer_deinit(&reader->namer);
	vec_deinit(&reader->entry);
	buffer_deinit(&reader->key);
	buffer_deinit(&reader->scratch);
	text_table_deinit(&reader->texts);
	text_table_deinit(&reader->keys);
	vec_deinit(&reader->frames);
}

// "module`function+0x1f", "module`0x1f00" or "0x1f00". Helpers for Java and Node print other forms.
static bool is_native_frame(const char *text)
{
	uint64_t address;
	const char *tick = strchr(text, '`');
	return tick ? tick != text && tick[1] && tick[1] != ' ' && tick[-1] != ' ' && !strchr(tick + 1, '`')
	            : text_starts_with(text, "0x") && text_to_number(text, 16, &address);
}

static bool is_kernel_frame(const char *text)
{
	static const char *const patterns[] = {
		"unix`*", "genunix`*", "kernel`*", "kernel.*`*", "mach_kernel`*",
		"*.ko`*", "vmlinux`*", "netbsd`*", "nt`*",       "0xffff????????????"};
	for (size_t i = 0; i < COUNT_OF(patterns); i++)
		if (text_matches(text, patterns[i]))
			return true;
	return false;
}

// What dtrace itself prints around an aggregation, each time that it prints one.
static bool is_banner(const char *text)
{
	return text_starts_with(text, "dtrace: ") || text_matches(text, "CPU *ID *FUNCTION:NAME") ||
	       (scan_is_digit(*text) &&
	        (strstr(text, ":tick-") || strstr(text, ":END") || strstr(text, ":BEGIN")));
}

// Finds the number that ends a line, alone or well apart from a key, and returns that key's length.
static bool parse_value(const char *text, size_t *key_length, int64_t *value)
{
	const char *space = strrchr(text, ' '), *digits = space ? space + 1 : text;
	*key_length = scan_trimmed_length(text, (size_t)(digits - text));
	return (!space || text + *key_length < space) && scan_count(&digits, value) && !*digits;
}

static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	SCOPED(lines) lines = lines_of_head(head, length);
	bool after_frame = false, has_banner = false;
	for (const char *line; (line = lines_next(&lines));) {
		const char *text = scan_blanks(line);
		size_t key_length;
		int64_t value;
		has_banner |= is_banner(text);
		if (parse_value(text, &key_length, &value) &&
		    (after_frame || (text != line && is_native_frame(text))))
			return PC_CONFIDENCE_LIKELY;
		if (*text)
			after_frame = is_native_frame(text) && !strchr(text, ';');
	}
	return has_banner ? PC_CONFIDENCE_WEAK - 1 : PC_CONFIDENCE_NONE;
}

static pc_frame frame_of(struct reader *reader, const char *text, bool is_kernel)
{
	buffer_cut(&reader->scratch, 0);
	buffer_format(&reader->scratch, "%c%s", is_kernel ? 'k' : 'u', text);
	pc_frame *frame = namer_remembered(&reader->namer, reader->scratch.data);
	if (frame->location)
		return *frame;
	char *name = reader->scratch.data + 1, *tick = strchr(name, '`');
	struct printed_frame printed = {.category = is_kernel ? PC_CATEGORY_KERNEL : PC_CATEGORY_USER};
	if (tick && tick != name) {
		*tick = 0;
		printed.module = name;
		name = tick + 1;
	} else if (!is_native_frame(name)) {
		printed.category = PC_CATEGORY_JIT;
	}
	scan_cut_suffix(name, "+0x", SCAN_HEX_DIGITS);
	printed.name = name;
	return *frame = namer_frame(&reader->namer, &printed);
}

static void add_key(struct reader *reader, const char *text, size_t length)
{
	for (const char *word = text; word < text + length;) {
		size_t word_length = strcspn(word, " \t");
		buffer_format(&reader->key, "%s%.*s", reader->key.size ? " " : "", (int)word_length, word);
		word = scan_blanks(word + word_length);
	}
}

static void add_frame(struct reader *reader, const char *text, size_t length)
{
	uint32_t row = text_table_add_n(&reader->texts, text, length);
	text = reader->texts.texts.items[row];
	vec_push(&reader->entry, (struct entry_line){text, reader->stack});
	if (!reader->kernel_stack && is_kernel_frame(text))
		reader->kernel_stack = reader->stack;
	reader->lines.in_data = true;
}

// Keys other than stacks, such as execname, tell entries apart as processes do.
static uint64_t pid_of_key(struct reader *reader)
{
	if (!reader->key.size)
		return 0;
	size_t known_count = reader->keys.texts.count;
	uint64_t pid = text_table_add(&reader->keys, buffer_text(&reader->key)) + UINT64_C(1);
	if (pid > known_count)
		emit_process_name(reader->namer.sink, pid, buffer_text(&reader->key));
	return pid;
}

static void finish_entry(struct reader *reader, int64_t value)
{
	// The kernel's stack is the inner one, whichever key came first.
	reader->frames.count = 0;
	for (int is_kernel = 1; is_kernel >= 0; is_kernel--)
		vec_each (line, &reader->entry)
			if ((line->stack == reader->kernel_stack) == is_kernel)
				vec_push(&reader->frames, frame_of(reader, line->text, is_kernel));
	pc_sample_event sample = {.pid = pid_of_key(reader), .count = value};
	sample.tid = sample.pid;
	if (value)
		emit_sample(reader->namer.sink, &sample, &reader->frames);
	reader->entry.count = 0;
	reader->stack = 1;
	reader->kernel_stack = 0;
	buffer_cut(&reader->key, 0);
}

// Whether the line ends an entry, which it then finishes.
static bool read_value(struct reader *reader, const char *line)
{
	const char *text = scan_blanks(line);
	size_t key_length, width = strlen(line);
	int64_t value;
	if (!parse_value(text, &key_length, &value))
		return false;
	bool is_function = key_length && (memchr(text, '`', key_length) || text_starts_with(text, "0x"));
	if (!reader->entry.count && !is_function && (key_length || width == NUMBER_KEY_WIDTH)) {
		buffer_cut(&reader->key, 0);
		add_key(reader, text, strlen(text));
		return true;
	}
	// Values are flush right, so a narrow one at the very end has lost digits.
	if (reader->lines.unterminated && !key_length && width < reader->value_width) {
		reader->lines.cut_short = true;
		return true;
	}
	reader->value_width = key_length || text - line < NUMBER_KEY_WIDTH ? 0 : width;
	if (is_function)
		add_frame(reader, text, key_length);
	else
		add_key(reader, text, key_length);
	finish_entry(reader, value);
	return true;
}

static void read_line(struct reader *reader, const char *line)
{
	const char *text = scan_blanks(line);
	size_t indent = (size_t)(text - line);
	if (!*text) {
		reader->stack++;
	} else if (is_banner(text)) {
		uint64_t count;
		if (scan_literal(&text, "dtrace: ") && text_read_number(&text, 10, &count) &&
		    text_starts_with(text, " aggregation drop"))
			emit_lost(reader->namer.sink, count, "DTrace ran out of room; record with a larger -x aggsize");
	} else if (read_value(reader, line)) {
		return;
	} else if (!indent && (!is_native_frame(text) || line_is_prompt(text))) {
		lines_reject(&reader->lines);
	} else if (is_native_frame(text) || indent > KEY_INDENT || *line == '\t' || reader->entry.count) {
		add_frame(reader, text, strlen(text));
	} else {
		buffer_cut(&reader->key, 0);
		add_key(reader, text, strlen(text));
	}
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	SCOPED(reader) reader = {lines_of_input(input), .namer.sink = sink, .stack = 1};
	emit_no_timeline(sink, 0);
	for (const char *line; (line = lines_next(&reader.lines));) {
		read_line(&reader, line);
		if (!frame_count_check(reader.entry.count + 1, error))
			return fail_within(error, "line %" PRIu64, reader.lines.number);
	}
	reader.lines.cut_short |= reader.entry.count > 0;
	return lines_finish(&reader.lines, sink, error);
}

DEFINE_IMPORTER(probe, import, .name = "import-dtrace", .summary = "Reads DTrace's aggregations of stacks")
