// Small steps for taking a line apart.
#pragma once

#include "base/text.h"

#define SCAN_DIGITS "0123456789"
#define SCAN_HEX_DIGITS "0123456789abcdefABCDEF"

static inline bool scan_is_blank(char character)
{
	return character == ' ' || character == '\t';
}

static inline bool scan_is_digit(char character)
{
	return character >= '0' && character <= '9';
}

static inline const char *scan_blanks(const char *text)
{
	while (scan_is_blank(*text))
		text++;
	return text;
}

static inline size_t scan_trimmed_length(const char *text, size_t length)
{
	while (length && scan_is_blank(text[length - 1]))
		length--;
	return length;
}

// Moves *text past `literal`, if that comes next.
static inline bool scan_literal(const char **text, const char *literal)
{
	const char *after = text_after(*text, literal);
	if (after)
		*text = after;
	return after;
}

// Reads a count that fits the weights of a sample.
static inline bool scan_count(const char **text, int64_t *count)
{
	uint64_t number;
	if (!text_read_number(text, 10, &number) || number > INT64_MAX)
		return false;
	*count = (int64_t)number;
	return true;
}

// Reads digits with an optional fraction after a point.
bool scan_decimal(const char **text, double *number);
// Reads a whole text such as "12", "6.", ".5" or "1.5e+06" as the nearest count, with every digit.
bool scan_rounded_count(const char *text, int64_t *count, bool *is_rounded);
// The last place where `part` starts, or NULL.
const char *scan_last(const char *text, const char *part);
// The '(' that matches the ')' at `close`, or NULL.
const char *scan_opening(const char *text, const char *close);
// The value in a line such as "Path:   /bin/ls", or NULL when it has another key.
const char *scan_field(const char *line, const char *key);
// Cuts `mark` and the number of `digits` that follows it off the end, as in "main+0x1f".
bool scan_cut_suffix(char *text, const char *mark, const char *digits);
// Cuts off ":LINE" or ":LINE:COLUMN", and returns the line, or 0 when there is none.
uint32_t scan_cut_line_number(char *place);
