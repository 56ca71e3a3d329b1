// Folded stacks, the input of flame graph scripts: "root;caller;leaf COUNT" on each line.
#include "importing/namer.h"
#include "lines/lines.h"
#include "lines/scan.h"

enum {
	LONGEST_BANNER = 40 // in lines
};

struct entry {
	size_t stack_length;
	int64_t count;
	bool is_rounded;
};

static const char *last_word(const char *line, size_t length)
{
	while (length && !scan_is_blank(line[length - 1]))
		length--;
	return line + length;
}

static bool parse_entry(const char *line, struct entry *entry)
{
	const char *number = last_word(line, strlen(line));
	if (number == line)
		return false;
	*entry = (struct entry){.stack_length = scan_trimmed_length(line, (size_t)(number - line))};
	return scan_rounded_count(number, &entry->count, &entry->is_rounded);
}

static bool is_comment(const char *line)
{
	return !*line || text_equal(line, "#") || text_starts_with(line, "# ") || text_starts_with(line, "// ");
}

// A command or a banner can end in a number too: "$ py-spy record --pid 4242", "Samples: 100".
static bool is_banner(const char *line)
{
	return line_is_prompt(line) || (!strchr(line, ';') && strstr(line, ": "));
}

static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	SCOPED(lines) lines = lines_of_head(head, length);
	size_t good_count = 0, bad_count = 0, caller_count = 0;
	bool is_plain = true;
	for (const char *line; (line = lines_next(&lines));) {
		struct entry entry;
		if (is_comment(line) || (!good_count && is_banner(line)))
			continue;
		if (parse_entry(line, &entry) && entry.stack_length) {
			good_count++;
			// Prose and programs have a space after a semicolon.
			const char *semicolon = strrchr(line, ';');
			bool is_prose = semicolon && semicolon[1] == ' ' && strcspn(line, " ") < strcspn(line, ";");
			caller_count += semicolon && semicolon != line && !is_prose && !scan_is_blank(*line);
			is_plain &= strcspn(line, " \t") == entry.stack_length &&
			            strspn(line, SCAN_DIGITS ".,:-") < entry.stack_length;
		} else if (lines.unterminated && strlen(line) > 100000 && strchr(line, ';') &&
		           !strchr("{[<", *line)) {
			return PC_CONFIDENCE_WEAK; // a stack that does not end within the head
		} else if (!lines.unterminated) {
			bad_count += good_count || lines.number > LONGEST_BANNER;
			is_plain = false;
		}
	}
	bool has_callers = 10 * caller_count >= good_count;
	// Any text may have lines that end in a number.
	return good_count >= MAX(bad_count, 1) && (has_callers || is_plain) ? PC_CONFIDENCE_WEAK
	                                                                    : PC_CONFIDENCE_NONE;
}

// The suffixes by which flame graph scripts choose colours.
static uint32_t category_of(const char *name)
{
	if (text_ends_with(name, "_[k]"))
		return PC_CATEGORY_KERNEL;
	if (text_ends_with(name, "_[j]") || text_ends_with(name, "_[i]") || text_ends_with(name, "_[1]"))
		return PC_CATEGORY_JIT;
	return PC_CATEGORY_USER;
}

static bool emit_stack(struct namer *namer, char *stack, int64_t count, struct frame_list *frames,
                       pc_error *error)
{
	pc_sample_event sample = {.count = count};
	frames->count = 0;
	for (char *name = stack, *end; name; name = end ? end + 1 : NULL) {
		if ((end = strchr(name, ';')))
			*end = 0;
		if (name == stack && text_equal(name, PC_TRUNCATED) && end) {
			sample.flags = PC_SAMPLE_TRUNCATED;
		} else if (*name) {
			pc_frame *frame = namer_remembered(namer, name);
			if (!frame->location)
				*frame = pc_named_frame(namer->sink, name, category_of(name));
			vec_push(frames, *frame);
			if (!frame_count_check(frames->count, error))
				return false;
		}
	}
	frame_list_reverse(frames);
	emit_sample(namer->sink, &sample, frames);
	return true;
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	SCOPED(lines) lines = lines_of_input(input);
	SCOPED(namer) namer = {.sink = sink};
	SCOPED(frame_list) frames = {0};
	uint64_t entry_count = 0, rounded_count = 0, paired_count = 0;
	lines.is_verbatim = true;
	emit_no_timeline(sink, 0);
	for (const char *line; (line = lines_next(&lines));) {
		struct entry entry;
		if (is_comment(line) || (!lines.in_data && is_banner(line)))
			continue;
		if (!parse_entry(line, &entry)) {
			lines.in_data |= strchr(line, ';') != NULL;
			lines_reject(&lines);
			continue;
		}
		lines.in_data = true;
		AUTO_FREE char *stack = text_copy_n(line, entry.stack_length);
		entry_count++;
		rounded_count += entry.is_rounded;
		paired_count += parse_entry(stack, &(struct entry){0});
		if (entry.count && !emit_stack(&namer, stack + strspn(stack, " \t"), entry.count, &frames, error))
			return fail_within(error, "line %" PRIu64, lines.number);
	}
	if (rounded_count)
		emit_note(sink,
		          "%" PRIu64 " counts have a fraction and were rounded; scale them to whole numbers to "
		          "keep it",
		          rounded_count);
	if (entry_count > 1 && paired_count == entry_count)
		emit_note(sink,
		          "every line ends in two numbers, as in a differential file, and the first was read as part "
		          "of a name; compare the two original profiles with `profcore diff`");
	return lines_finish(&lines, sink, error);
}

DEFINE_IMPORTER(probe, import, .name = "import-folded",
                .summary = "Reads folded stacks, as flame graph scripts do")
