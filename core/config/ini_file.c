// Reads an INI as people save it. inih splits keys from values. It is fed one line at a time, because
// it cuts long lines, joins indented ones and says nothing of empty sections.
#include "settings.h"

#include "base/text.h"
#include "stream/input.h"
#include <ini.h>

enum {
	LARGEST_INI = 16 << 20,
	KEY_ROOM = 120
};

struct ini_reader {
	struct arena *arena;
	const char *section;
	struct assignment *assignment;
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

static int take_key(void *context, const char *section, const char *key, const char *value)
{
	struct ini_reader *reader = context;
	reader->assignment->key = trim(arena_text(reader->arena, key));
	return value != NULL;
}

static bool parse_heading(struct ini_reader *reader, char *line, pc_error *error)
{
	char *end = strchr(line, ']');
	if (!end || !is_comment(end + 1))
		return fail(error, "expected [SECTION] alone on its line");
	*end = '\0';
	char *colon = strchr(line, ':');
	if (colon)
		*colon = '\0';
	reader->section =
		arena_format(reader->arena, "%s%s%s", trim(line + 1), colon ? ":" : "", colon ? trim(colon + 1) : "");
	return true;
}

static bool parse_line(struct ini_reader *reader, char *line, pc_error *error)
{
	if (line[0] == '[')
		return parse_heading(reader, line, error);
	// inih sees the line up to its separator, so the value may be any length and hold any sign.
	size_t key_length = strcspn(line, "=:");
	AUTO_FREE char *head = text_copy_n(line, MIN(key_length + (line[key_length] != '\0'), KEY_ROOM));
	if (ini_parse_string(head, take_key, reader) != 0 || !reader->assignment->key || !line[key_length])
		return fail(error, "expected KEY = VALUE, [SECTION] or a comment");
	if (!reader->section)
		return fail(error, "%s stands before any section; put a heading such as [record] above it",
		            reader->assignment->key);
	char *value = line + key_length + 1;
	if (!clean_value(&value, error))
		return false;
	reader->assignment->value = arena_text(reader->arena, value);
	return true;
}

bool ini_read(const char *path, struct arena *arena, assignments *list, pc_error *error)
{
	SCOPED(buffer) text = {0};
	if (!input_read_all(path, LARGEST_INI, &text, error))
		return false;
	if (strlen(buffer_text(&text)) != text.size)
		return fail(error, "%s is not a text file; -c takes an INI such as `profcore config` prints", path);
	struct ini_reader reader = {arena};
	size_t number = 1;
	for (const char *at = buffer_text(&text); *at; number++) {
		AUTO_FREE char *raw_line = text_copy_n(at, strcspn(at, "\r\n"));
		at += strlen(raw_line);
		at += text_starts_with(at, "\r\n") ? 2 : *at != '\0';
		char *line = trim(raw_line);
		if (is_comment(line))
			continue;
		struct assignment assignment = {.place = arena_format(arena, "%s:%zu", path, number),
		                                .origin = ORIGIN_INI};
		reader.assignment = &assignment;
		if (!parse_line(&reader, line, error))
			return fail_within(error, "%s", assignment.place);
		assignment.section = reader.section;
		vec_push(list, assignment);
	}
	return true;
}
