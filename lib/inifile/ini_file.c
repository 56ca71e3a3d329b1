// inih does the parsing, from lines that give_line has tidied, since inih would join indented lines, cut long
// ones, and say nothing of a section without keys.
#include "ini_file.h"

#include "base/text.h"
#include "stream/input.h"
#include <ini.h>

enum {
	LARGEST_INI = 16 << 20
};

struct ini_reader {
	const char *path, *rest;
	struct arena *arena;
	ini_entries *list;
	size_t line_number;
	char *line;         // the whole of the one that inih has
	bool after_heading; // inih is to get an empty key next, which makes it name the section
	bool is_pending;    // inih has yet to make sense of the line
	const char *section;
	pc_error *error;
	bool has_failed;
};

// Takes off white space, and the no-break spaces that come with text pasted from a web page.
static char *trim(char *text)
{
	while (*text == ' ' || *text == '\t' || text_starts_with(text, "\xc2\xa0"))
		text += *text == '\xc2' ? 2 : 1;
	for (size_t length = strlen(text); length;) {
		bool is_space = text[length - 1] == ' ' || text[length - 1] == '\t';
		size_t blank = is_space ? 1 : text_ends_with(text, "\xc2\xa0") ? 2 : 0;
		if (!blank)
			break;
		text[length -= blank] = '\0';
	}
	return text;
}

static bool is_comment(const char *text)
{
	text += strspn(text, " \t");
	return !*text || *text == ';' || *text == '#';
}

// A value is what stands between quotes, or else what comes before a comment.
static bool clean_value(char **value, pc_error *error)
{
	static const char *const quotes[][2] = {{"\"", "\""}, {"'", "'"}, {"\xe2\x80\x9c", "\xe2\x80\x9d"}};
	char *text = trim(*value);
	for (size_t i = 0; i < COUNT_OF(quotes); i++) {
		if (!text_starts_with(text, quotes[i][0]))
			continue;
		*value = text + strlen(quotes[i][0]);
		for (char *end = *value; (end = strstr(end, quotes[i][1])); end++) {
			if (is_comment(end + strlen(quotes[i][1]))) {
				*end = '\0';
				return true;
			}
		}
		return fail(error, "the value's opening quote is not closed at the end of the line");
	}
	for (char *at = text; *at; at++)
		if ((*at == ';' || *at == '#') && (at == text || at[-1] == ' ' || at[-1] == '\t'))
			memset(at, 0, strlen(at));
	*value = trim(text);
	return true;
}

static const char *tidy_section(struct arena *arena, const char *name, size_t length)
{
	char *copy = arena_text_n(arena, name, length), *colon = strchr(copy, ':');
	if (colon)
		*colon = '\0';
	return arena_format(arena, "%s%s%s", trim(copy), colon ? ":" : "", colon ? trim(colon + 1) : "");
}

static bool take_heading(struct ini_reader *reader, const char *section)
{
	const char *end = strchr(reader->line, ']');
	if (!end || !is_comment(end + 1))
		return fail(reader->error, "expected [SECTION] alone on its line");
	// inih keeps only the start of a long name.
	size_t length = (size_t)(end - reader->line - 1);
	reader->section =
		tidy_section(reader->arena, strlen(section) == length ? section : reader->line + 1, length);
	return true;
}

static bool take_key(struct ini_reader *reader, struct ini_entry *entry, const char *key)
{
	entry->key = trim(arena_text(reader->arena, key));
	if (!reader->section)
		return fail(reader->error, "%s stands before any section; put a heading such as [record] above it",
		            entry->key);
	// From the whole line, as a value may be of any length, and may hold a semicolon between quotes.
	char *whole = reader->line + strcspn(reader->line, "=:") + 1;
	if (!clean_value(&whole, reader->error))
		return false;
	entry->value = whole;
	return true;
}

static int take_entry(void *context, const char *section, const char *key, const char *value)
{
	struct ini_reader *reader = context;
	struct ini_entry entry = {.place =
	                              arena_format(reader->arena, "%s:%zu", reader->path, reader->line_number)};
	reader->is_pending = !value;
	reader->has_failed =
		value && !(reader->line[0] == '[' ? take_heading(reader, section) : take_key(reader, &entry, key));
	entry.section = reader->section;
	vec_push(reader->list, entry);
	return true;
}

static char *give_line(char *room, int size, void *context)
{
	struct ini_reader *reader = context;
	const char *text = "=";
	if (!reader->after_heading) {
		if (!*reader->rest || reader->is_pending || reader->has_failed)
			return NULL;
		char *line = arena_text_n(reader->arena, reader->rest, strcspn(reader->rest, "\r\n"));
		reader->rest += strlen(line);
		reader->rest += text_starts_with(reader->rest, "\r\n") ? 2 : *reader->rest != '\0';
		reader->line_number++;
		text = reader->line = trim(line);
		reader->is_pending = !is_comment(text);
	}
	reader->after_heading = text[0] == '[';
	snprintf(room, (size_t)size, "%.*s\n", size - 2, text);
	return room;
}

bool ini_read(const char *path, struct arena *arena, ini_entries *list, pc_error *error)
{
	SCOPED(buffer) text = {0};
	if (!input_read_all(path, LARGEST_INI, &text, error))
		return false;
	if (strlen(buffer_text(&text)) != text.size)
		return fail(error, "%s is not a text file; -c takes an INI such as `profcore config` prints", path);
	struct ini_reader reader = {path, buffer_text(&text), arena, list, .error = error};
	ini_parse_stream(give_line, &reader, take_entry, &reader);
	if (reader.is_pending)
		error_set(error, "expected KEY = VALUE, [SECTION] or a comment");
	return (!reader.is_pending && !reader.has_failed) ||
	       fail_within(error, "%s:%zu", path, reader.line_number);
}
