#include "line.h"

#include "base/text.h"

static bool read_field(const char **text, uint64_t *number)
{
	return text_read_number(text, 10, number) && *(*text)++ == ' ';
}

bool line_parse_samply(const char *text, struct line *line)
{
	if (!read_field(&text, &line->start_ns) || !read_field(&text, &line->end_ns))
		return false;
	line->kind = LINE_MARKER;
	line->name = text;
	line->detail = NULL;
	return line->start_ns <= line->end_ns;
}

bool line_parse_own(char *text, struct line *line)
{
	char *tab = strchr(text, '\t');
	if (!tab || (*text != LINE_MARKER && *text != LINE_PAUSE && *text != LINE_RESUME) || text[1] != ' ')
		return false;
	*tab = '\0';
	const char *rest = text + 2;
	if (!read_field(&rest, &line->pid) || !read_field(&rest, &line->tid) || !line_parse_samply(rest, line))
		return false;
	line->kind = (enum line_kind)text[0];
	line->detail = tab[1] ? tab + 1 : NULL;
	return true;
}
