#include "lines/lines.h"

#include "lines/scan.h"

enum {
	WINDOW_SIZE = 256 * 1024,
	QUOTE_LENGTH = 100,
	BINARY_CHECK_SIZE = 4096,
};

struct lines lines_of_input(pc_input *input)
{
	return (struct lines){.input = input};
}

static bool is_binary(const uint8_t *head, size_t length)
{
	// A log that was emptied while it was being written starts with zeros.
	size_t start = 0, control_count = 0;
	while (start < length && !head[start])
		start++;
	size_t count = MIN(length - start, BINARY_CHECK_SIZE);
	for (const uint8_t *byte = head + start; byte < head + start + count; byte++)
		control_count += *byte < ' ' && (*byte < '\a' || *byte > '\r') && *byte != '\x1b';
	return control_count > MAX(count / 32, 2);
}

struct lines lines_of_head(const uint8_t *head, size_t length)
{
	struct lines lines = {0};
	buffer_add(&lines.window, head, is_binary(head, length) ? 0 : length);
	return lines;
}

void lines_deinit(struct lines *lines)
{
	buffer_deinit(&lines->window);
	buffer_deinit(&lines->line);
	buffer_deinit(&lines->first_rejected);
}

static bool has_bytes(struct lines *lines)
{
	if (lines->offset == lines->window.size && lines->input) {
		buffer_cut(&lines->window, 0);
		size_t count =
			lines->input->read(lines->input, buffer_extend(&lines->window, WINDOW_SIZE), WINDOW_SIZE);
		buffer_cut(&lines->window, count);
		lines->offset = 0;
		if (count < WINDOW_SIZE)
			lines->input = NULL;
	}
	return lines->offset < lines->window.size;
}

// Passes the rest of the last line's end. A terminal's log has CR CR LF for one end.
static void skip_line_feed(struct lines *lines)
{
	if (!lines->after_cr || !has_bytes(lines))
		return;
	const char *next = lines->window.data + lines->offset;
	lines->offset += next[0] == '\n' ? 1 : text_starts_with(next, "\r\n") ? 2 : 0;
}

static bool read_line(struct lines *lines)
{
	skip_line_feed(lines);
	if (lines->too_long || !has_bytes(lines))
		return false;
	lines->number++;
	lines->unterminated = true;
	buffer_cut(&lines->line, 0);
	while (lines->unterminated && has_bytes(lines)) {
		const char *start = lines->window.data + lines->offset;
		size_t length = strcspn(start, "\r\n");
		if (start[length]) {
			lines->unterminated = false;
			lines->after_cr = start[length] == '\r';
			lines->offset++;
		} else if (lines->offset + length < lines->window.size) {
			length++; // a NUL in the file
		}
		buffer_add(&lines->line, start, length);
		lines->offset += length;
		lines->too_long = lines->line.size > LINES_MAX_LENGTH;
		if (lines->too_long)
			return false;
	}
	return true;
}

// Text that was pasted through a web page or a mail has its indentation in no-break spaces.
static void replace_no_break_spaces(struct buffer *line)
{
	char *to = line->size ? strstr(line->data, "\u00a0") : NULL;
	if (!to)
		return;
	for (const char *from = to; *from; to++)
		*to = scan_literal(&from, "\u00a0") ? ' ' : *from++;
	buffer_cut(line, (size_t)(to - line->data));
}

const char *lines_next(struct lines *lines)
{
	while (read_line(lines)) {
		const char *line = buffer_text(&lines->line);
		lines->data_count += lines->in_data && strspn(line, " \t") < lines->line.size;
		if (strlen(line) == lines->line.size) {
			if (!lines->is_verbatim)
				replace_no_break_spaces(&lines->line);
			buffer_cut(&lines->line, scan_trimmed_length(line, lines->line.size));
			return line;
		}
		lines_reject(lines);
	}
	return NULL;
}

void lines_reject_earlier(struct lines *lines, uint64_t number, const char *text)
{
	if (!lines->in_data || line_is_prompt(text))
		return;
	if (lines->unterminated && number == lines->number) {
		lines->cut_short = true;
	} else if (lines->rejected_count++ == 0) {
		text = scan_blanks(text);
		size_t length = strnlen(text, QUOTE_LENGTH);
		AUTO_FREE char *start = text_copy_n(text, length);
		text_add_printable(&lines->first_rejected, start);
		buffer_add_text(&lines->first_rejected, text[length] ? "..." : "");
		lines->first_rejected_number = number;
	}
}

void lines_reject(struct lines *lines)
{
	lines_reject_earlier(lines, lines->number, buffer_text(&lines->line));
}

static void note(pc_sink *sink, const char *text)
{
	pc_note_event event = {PC_EVENT(pc_note_event, PC_EVENT_NOTE, 0), .text = text};
	sink->emit(sink, &event.header);
}

bool lines_finish(struct lines *lines, pc_sink *sink, pc_error *error)
{
	if (lines->too_long)
		return fail(error, "line %" PRIu64 " is longer than the limit of %d MB; the file is probably damaged",
		            lines->number, LINES_MAX_LENGTH >> 20);
	// The line that began the data is not in data_count.
	if (!lines->is_appendix && 2 * lines->rejected_count > lines->data_count + 1)
		return fail(
			error,
			"most of it was not understood, so it is damaged or no profile in a supported format; the "
			"first of %" PRIu64 " such lines is line %" PRIu64 ": \"%s\"",
			lines->rejected_count, lines->first_rejected_number, buffer_text(&lines->first_rejected));
	if (lines->rejected_count) {
		AUTO_FREE char *text =
			text_format("%" PRIu64 " %s not understood and left out; the first is line %" PRIu64 ": \"%s\"",
		                lines->rejected_count, lines->rejected_count == 1 ? "line was" : "lines were",
		                lines->first_rejected_number, buffer_text(&lines->first_rejected));
		note(sink, text);
	}
	if (lines->cut_short) {
		AUTO_FREE char *text = text_format(
			"the file is cut short at line %" PRIu64 "; what comes before was imported", lines->number);
		note(sink, text);
	}
	return true;
}

bool line_is_prompt(const char *line)
{
	if (text_starts_with(line, "PS ") || text_matches(line, "?:\\*>*") || text_starts_with(line, "^C"))
		return true;
	// The sign stands alone or ends a short preface: "$", "me@host:~/app$", "me@host app %", "bash-5.2$".
	const char *const signs[] = {"$", "%", "#", ">", "\u276f", "\u279c"};
	size_t preface = strcspn(line, "$%#>;\xe2");
	bool is_login = memchr(line, '@', preface) || memchr(line, '~', preface) ||
	                text_matches(line, "*sh-?.?? *") || text_matches(line, "*:* *$ *");
	for (size_t i = 0; i < COUNT_OF(signs) && (preface == 0 || is_login); i++) {
		const char *after = text_after(line + preface, signs[i]);
		if (after && (*after == ' ' || !*after))
			return true;
	}
	return false;
}
