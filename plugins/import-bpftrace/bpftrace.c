// The maps that bpftrace prints, such as `@[comm, kstack, ustack] = count()`. An entry is "@NAME[KEYS]:
// VALUE". Commas part the keys, and a stack has an indented line for each frame, leaf first.
#include "importing/bpf_stacks.h"
#include "lines/lines.h"
#include "lines/scan.h"

struct entry {
	uint32_t map, key; // rows of `maps` and `keys`
	int64_t value;
};

struct reader {
	struct lines lines;
	struct namer namer;
	struct text_table texts, maps, keys;
	struct map maps_with_stacks;
	uint32_t first_map; // with stacks
	// Whether these have empty stacks, or belong to a map without any, is known only at the end.
	VEC(struct entry) stackless;
	bool has_unordered_stacks;

	// The entry that is being read:
	bool is_open;
	uint32_t map;
	struct buffer key;
	VEC(const char *) frame_texts;
	size_t second_stack; // where it starts in `frame_texts`, or 0
	struct frame_list frames;
};

static void reader_deinit(struct reader *reader)
{
	lines_deinit(&reader->lines);
	namer_deinit(&reader->namer);
	text_table_deinit(&reader->texts);
	text_table_deinit(&reader->maps);
	text_table_deinit(&reader->keys);
	map_deinit(&reader->maps_with_stacks);
	vec_deinit(&reader->stackless);
	buffer_deinit(&reader->key);
	vec_deinit(&reader->frame_texts);
	frame_list_deinit(&reader->frames);
}

// The length of "@NAME" in a line that starts an entry, or 0.
static size_t map_name_length(const char *line)
{
	size_t length = strcspn(line, "[ \t:");
	return *line == '@' && line[length] == '[' ? length : 0;
}

// Where "]: VALUE" starts in a line that ends an entry, or NULL.
static const char *parse_end(const char *line, int64_t *value)
{
	const char *end = scan_last(line, "]:"), *digits = end ? scan_blanks(end + 2) : "";
	return scan_count(&digits, value) && !*digits ? end : NULL;
}

static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	SCOPED(lines) lines = lines_of_head(head, length);
	bool is_open = false, has_heading = false;
	for (const char *line; (line = lines_next(&lines));) {
		bool is_end = parse_end(line, &(int64_t){0});
		if (is_open && is_end && (*line == ']' || *line == ','))
			return PC_CONFIDENCE_LIKELY + 2;
		is_open = !is_end && (is_open || map_name_length(line));
		has_heading |= text_matches(line, "Attach* probe*");
	}
	return has_heading ? PC_CONFIDENCE_WEAK - 1 : PC_CONFIDENCE_NONE;
}

// Keys other than stacks, such as comm, tell entries apart as processes do.
static void add_keys(struct reader *reader, const char *text, size_t length)
{
	for (const char *end = text + length; (text += strspn(text, ", \t")) < end;) {
		size_t key_length = MIN(strcspn(text, ","), (size_t)(end - text));
		buffer_format(&reader->key, "%s%.*s", reader->key.size ? " " : "", (int)key_length, text);
		text += key_length;
	}
}

// Maps may count different things, so only the first gives the samples.
static void emit_entry(struct reader *reader, struct entry entry, uint32_t flags)
{
	const char *map = reader->maps.texts.items[entry.map], *key = reader->keys.texts.items[entry.key];
	bool is_first = entry.map == reader->first_map;
	pc_value value = {map[1] ? map + 1 : "unnamed_map", "count", entry.value};
	pc_sample_event sample = {.flags = flags,
	                          .pid = *key ? entry.key + UINT64_C(1) : 0,
	                          .count = is_first ? entry.value : 0,
	                          .values = &value,
	                          .value_count = !is_first};
	sample.tid = sample.pid;
	if (*key)
		emit_process_name(reader->namer.sink, sample.pid, key);
	if (entry.value)
		emit_sample(reader->namer.sink, &sample, &reader->frames);
}

struct stack {
	const char **texts;
	size_t count;
};

static bool is_kernel_stack(struct stack stack)
{
	return stack.count && bpf_is_kernel_root(stack.texts[stack.count - 1]);
}

// Returns the sample's flags. The kernel's stack is the inner one, whichever key came first.
static uint32_t collect_frames(struct reader *reader)
{
	const char **texts = reader->frame_texts.items;
	size_t split = reader->second_stack;
	struct stack inner = {texts, split}, outer = {texts + split, reader->frame_texts.count - split};
	if (inner.count && is_kernel_stack(outer)) {
		struct stack kernel = outer;
		outer = inner;
		inner = kernel;
	}
	reader->has_unordered_stacks |= inner.count && outer.count && !is_kernel_stack(inner);
	reader->frames.count = 0;
	for (size_t i = 0; i < inner.count; i++)
		vec_push(&reader->frames, bpf_frame(&reader->namer, inner.texts[i], true));
	bool is_outer_kernel = is_kernel_stack(outer);
	for (size_t i = 0; i < outer.count; i++)
		vec_push(&reader->frames, bpf_frame(&reader->namer, outer.texts[i], is_outer_kernel));
	return outer.count == BPF_MAX_FRAMES ? PC_SAMPLE_TRUNCATED : 0;
}

static void finish_entry(struct reader *reader, int64_t value)
{
	struct entry entry = {reader->map, text_table_add(&reader->keys, buffer_text(&reader->key)), value};
	reader->is_open = false;
	if (!reader->frame_texts.count) {
		vec_push(&reader->stackless, entry);
		return;
	}
	if (!reader->maps_with_stacks.count)
		reader->first_map = entry.map;
	map_insert(&reader->maps_with_stacks, entry.map);
	emit_entry(reader, entry, collect_frames(reader));
}

// Reads what a line has of an entry besides frames.
static void read_keys(struct reader *reader, const char *text)
{
	int64_t value;
	const char *end = parse_end(text, &value);
	if (end) {
		add_keys(reader, text, (size_t)(end - text));
		finish_entry(reader, value);
	} else if (strstr(text, "]:") || *text == ']') {
		reader->is_open = false; // a histogram, or a value that is no count
		lines_reject(&reader->lines);
	} else {
		add_keys(reader, text, strlen(text));
		reader->second_stack = reader->second_stack ? reader->second_stack : reader->frame_texts.count;
	}
}

static void read_line(struct reader *reader, const char *line)
{
	size_t name_length = map_name_length(line);
	if (name_length) {
		if (reader->is_open)
			lines_reject_earlier(&reader->lines, reader->lines.number - 1, "an entry without a value");
		reader->is_open = reader->lines.in_data = true;
		reader->map = text_table_add_n(&reader->maps, line, name_length);
		reader->frame_texts.count = reader->second_stack = 0;
		buffer_cut(&reader->key, 0);
		read_keys(reader, line + name_length + 1);
	} else if (reader->is_open && scan_is_blank(*line)) {
		vec_push(&reader->frame_texts, text_table_intern(&reader->texts, scan_blanks(line)));
	} else if (reader->is_open && (*line == ',' || *line == ']')) {
		read_keys(reader, line);
	} else if (text_matches(line, "@*: *")) {
		text_table_add_n(&reader->maps, line, strcspn(line, ":")); // one without keys
	} else if (text_matches(line, "Lost * events") || strstr(line, "WARNING: ")) {
		emit_note(reader->namer.sink, "bpftrace said: %.200s", line);
	} else if (!text_matches(line, "Attach* probe*")) {
		lines_reject(&reader->lines);
	}
}

static void finish_maps(struct reader *reader)
{
	pc_sink *sink = reader->namer.sink;
	reader->frames.count = 0;
	vec_each (entry, &reader->stackless)
		if (map_find(&reader->maps_with_stacks, entry->map))
			emit_entry(reader, *entry, 0);
	if (reader->maps.texts.count > reader->maps_with_stacks.count)
		emit_note(sink,
		          "maps without counted stacks were passed over; record with @[kstack, ustack] = count()");
	if (reader->maps_with_stacks.count > 1)
		emit_note(
			sink,
			"several maps hold stacks; the samples are those of %.200s, and --value picks another by name",
			reader->maps.texts.items[reader->first_map]);
	if (reader->has_unordered_stacks)
		emit_note(sink, "some entries have two stacks and neither is known as the kernel's, so the first was "
		                "taken for it; record with kstack before ustack");
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	SCOPED(reader) reader = {lines_of_input(input), .namer.sink = sink};
	emit_no_timeline(sink, 0);
	for (const char *line; (line = lines_next(&reader.lines));) {
		if (*line)
			read_line(&reader, line);
		if (!frame_count_check(reader.frame_texts.count, error))
			return fail_within(error, "line %" PRIu64, reader.lines.number);
	}
	reader.lines.cut_short |= reader.is_open;
	finish_maps(&reader);
	return lines_finish(&reader.lines, sink, error);
}

DEFINE_IMPORTER(probe, import, .name = "import-bpftrace", .summary = "Reads bpftrace's maps of stacks")
