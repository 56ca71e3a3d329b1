#include "lines/scan.h"

bool scan_decimal(const char **text, double *number)
{
	uint64_t whole;
	if (!text_read_number(text, 10, &whole))
		return false;
	*number = (double)whole;
	if (**text == '.' && scan_is_digit((*text)[1])) {
		double place = 1;
		for (++*text; scan_is_digit(**text); ++*text) {
			place /= 10;
			*number += place * (**text - '0');
		}
	}
	return true;
}

bool scan_rounded_count(const char *text, int64_t *count, bool *is_rounded)
{
	enum {
		MAX_EXPONENT = 400
	};
	size_t whole_length = strspn(text, SCAN_DIGITS);
	const char *fraction = text + whole_length + (text[whole_length] == '.');
	size_t digit_count = whole_length + strspn(fraction, SCAN_DIGITS);
	const char *end = fraction + (digit_count - whole_length);
	int64_t point = (int64_t)whole_length, exponent;
	if (scan_literal(&end, "e") || scan_literal(&end, "E")) {
		bool is_negative = !scan_literal(&end, "+") && scan_literal(&end, "-");
		if (!scan_count(&end, &exponent) || exponent > MAX_EXPONENT)
			return false;
		point += is_negative ? -exponent : exponent;
	}
	if (*end || !digit_count)
		return false;
	*count = 0;
	*is_rounded = false;
	for (size_t i = 0; i < digit_count || (int64_t)i < point; i++) {
		int digit = i < whole_length ? text[i] - '0' : i < digit_count ? fraction[i - whole_length] - '0' : 0;
		bool is_whole = (int64_t)i < point;
		*is_rounded |= !is_whole && digit;
		if (__builtin_mul_overflow(*count, is_whole ? 10 : 1, count) ||
		    __builtin_add_overflow(*count, is_whole ? digit : (int64_t)i == point && digit >= 5, count))
			return false;
	}
	return true;
}

const char *scan_last(const char *text, const char *part)
{
	size_t length = strlen(part);
	for (const char *at = text + strlen(text); at-- > text;)
		if (*at == *part && strncmp(at, part, length) == 0)
			return at;
	return NULL;
}

const char *scan_opening(const char *text, const char *close)
{
	size_t depth = 0;
	for (size_t i = (size_t)(close - text) + 1; i-- > 0;) {
		if (text[i] == ')')
			depth++;
		else if (text[i] == '(' && --depth == 0)
			return text + i;
	}
	return NULL;
}

const char *scan_field(const char *line, const char *key)
{
	return scan_literal(&line, key) && *line == ':' ? scan_blanks(line + 1) : NULL;
}

bool scan_cut_suffix(char *text, const char *mark, const char *digits)
{
	const char *at = scan_last(text, mark);
	if (!at || at == text)
		return false;
	const char *number = at + strlen(mark);
	if (!*number || number[strspn(number, digits)])
		return false;
	text[at - text] = 0;
	return true;
}

uint32_t scan_cut_line_number(char *place)
{
	uint64_t line = 0;
	for (int i = 0; i < 2 && scan_cut_suffix(place, ":", SCAN_DIGITS ","); i++) {
		const char *digits = place + strlen(place) + 1;
		text_read_number(&digits, 10, &line);
	}
	return line <= UINT32_MAX ? (uint32_t)line : 0;
}
