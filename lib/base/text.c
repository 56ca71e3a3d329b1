#include "base/text.h"

#include <stdio.h>

enum {
	SURROGATE_HIGH = 0xd800,
	SURROGATE_END = 0xe000,
	REPLACEMENT = 0xfffd
};

char *text_copy(const char *text)
{
	return text ? mem_copy(text, strlen(text) + 1) : NULL;
}

char *text_copy_n(const char *text, size_t length)
{
	char *copy = mem_alloc(1, length + 1);
	copy_bytes(copy, text, length);
	return copy;
}

char *text_format(const char *format, ...)
{
	struct buffer text = {0};
	va_list arguments;
	va_start(arguments, format);
	buffer_vformat(&text, format, arguments);
	va_end(arguments);
	return buffer_take(&text);
}

bool text_equal(const char *a, const char *b)
{
	return a == b || (a && b && strcmp(a, b) == 0);
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);
	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *text_after(const char *text, const char *prefix)
{
	return text_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

const char *text_file_name(const char *path)
{
	const char *name = path;
	for (; *path; path++)
		if (*path == '/' || *path == '\\')
			name = path + 1;
	return name;
}

const char *text_parameters(const char *name)
{
	const char *at = strrchr(name, ')');
	if (!at || (at[1] && at[1] != ' '))
		return NULL;
	for (size_t depth = 0; at > name; at--) {
		depth += *at == ')';
		if (*at == '(' && --depth == 0)
			return at[-1] == ' ' ? NULL : at; // after a space it is a remark, such as a file's name
	}
	return NULL;
}

bool text_matches(const char *text, const char *pattern)
{
	const char *after_star = NULL, *retry = NULL;
	while (*text) {
		if (*pattern == '*') {
			after_star = ++pattern;
			retry = text;
		} else if (*pattern == '?') {
			uint32_t code_point;
			size_t length = utf8_decode(text, &code_point);
			pattern++;
			text += MAX(length, 1);
		} else if (*pattern == *text) {
			pattern++;
			text++;
		} else if (after_star) {
			pattern = after_star;
			text = ++retry;
		} else {
			return false;
		}
	}
	return !pattern[strspn(pattern, "*")];
}

static unsigned digit_value(char digit)
{
	if (digit >= '0' && digit <= '9')
		return (unsigned)(digit - '0');
	int lower = digit | 0x20;
	return lower >= 'a' && lower <= 'f' ? (unsigned)(lower - 'a' + 10) : 16;
}

bool text_read_number(const char **text, unsigned base, uint64_t *number)
{
	const char *at = *text;
	if (base == 16 && at[0] == '0' && (at[1] | 0x20) == 'x' && digit_value(at[2]) < base)
		at += 2;
	if (digit_value(*at) >= base)
		return false;
	uint64_t value = 0;
	for (; digit_value(*at) < base; at++)
		if (__builtin_mul_overflow(value, base, &value) ||
		    __builtin_add_overflow(value, digit_value(*at), &value))
			return false;
	*text = at;
	*number = value;
	return true;
}

bool text_to_number(const char *text, unsigned base, uint64_t *number)
{
	return text_read_number(&text, base, number) && !*text;
}

void text_add_hex(struct buffer *out, struct span bytes, bool upper_case)
{
	const char *digits = upper_case ? "0123456789ABCDEF" : "0123456789abcdef";
	for (size_t i = 0; i < bytes.size; i++) {
		buffer_add_char(out, digits[bytes.data[i] >> 4]);
		buffer_add_char(out, digits[bytes.data[i] & 15]);
	}
}

void text_add_duration(struct buffer *out, double duration_ns)
{
	static const char *const units[] = {"ns", "us", "ms", "s"};
	double amount = duration_ns < 0 ? -duration_ns : duration_ns;
	size_t unit = 0;
	for (; unit + 1 < COUNT_OF(units) && amount >= 999.5; unit++)
		amount /= 1000;
	int decimals = unit == 0 || amount >= 99.95 ? 0 : amount >= 9.995 ? 1 : 2;
	buffer_format(out, "%s%.*f %s", duration_ns < 0 ? "-" : "", decimals, amount, units[unit]);
}

size_t utf8_decode(const char *text, uint32_t *code_point)
{
	static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
	const uint8_t *bytes = (const uint8_t *)text;
	*code_point = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;
	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t value = bytes[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	if (value < smallest[length] || value > 0x10ffff || (value >= SURROGATE_HIGH && value < SURROGATE_END))
		return 0;
	*code_point = value;
	return length;
}

void utf8_add(struct buffer *out, uint32_t code_point)
{
	static const uint8_t lead[] = {0, 0, 0xc0, 0xe0, 0xf0};
	if (code_point > 0x10ffff || (code_point >= SURROGATE_HIGH && code_point < SURROGATE_END))
		code_point = REPLACEMENT;
	size_t length = code_point < 0x80 ? 1 : code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4;
	char *bytes = buffer_extend(out, length);
	for (size_t i = length - 1; i > 0; i--, code_point >>= 6)
		bytes[i] = (char)(0x80 | (code_point & 0x3f));
	bytes[0] = (char)(lead[length] | code_point);
}

bool utf8_is_valid(const char *text)
{
	uint32_t code_point;
	for (size_t length; *text; text += length) {
		length = utf8_decode(text, &code_point);
		if (!length)
			return false;
	}
	return true;
}

// C0 and C1 controls, and those that reorder what a terminal shows.
static bool is_control(uint32_t c)
{
	return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x202a && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}

static void add_escaped(struct buffer *out, const char *text, bool controls_too)
{
	while (*text) {
		uint32_t code_point;
		size_t length = utf8_decode(text, &code_point);
		if (length && !(controls_too && is_control(code_point))) {
			buffer_add(out, text, length);
			text += length;
		} else {
			buffer_format(out, "\\x%02x", (uint8_t)*text++);
		}
	}
}

void text_add_valid(struct buffer *out, const char *text)
{
	add_escaped(out, text, false);
}

void text_add_printable(struct buffer *out, const char *text)
{
	add_escaped(out, text, true);
}

void print_safely(const char *text)
{
	SCOPED(buffer) safe = {0};
	text_add_printable(&safe, text);
	fputs(buffer_text(&safe), stdout);
}
