#include "json/writer.h"

#include "base/text.h"
#include <math.h>

enum {
	FLUSH_SIZE = 64 * 1024,
	NUMBER_SIZE = 32,
	LINE_SEPARATOR = 0x2028,
	PARAGRAPH_SEPARATOR = 0x2029
};

void json_flush(struct json_writer *json)
{
	if (json->file && json->pending.size) {
		json->file->write(json->file, json->pending.data, json->pending.size);
		buffer_cut(&json->pending, 0);
	}
}

void json_writer_deinit(struct json_writer *json)
{
	json_flush(json);
	buffer_deinit(&json->pending);
}

// Starts a value with these bytes.
static void add_value(struct json_writer *json, const char *bytes, size_t size)
{
	if (json->pending.size >= FLUSH_SIZE)
		json_flush(json);
	char *added = buffer_extend(&json->pending, size + json->needs_comma);
	if (json->needs_comma)
		*added++ = ',';
	memcpy(added, bytes, size);
	json->needs_comma = true;
}

void json_raw(struct json_writer *json, const char *text)
{
	add_value(json, text, strlen(text));
}

void json_begin_object(struct json_writer *json)
{
	json_raw(json, "{");
	json->needs_comma = false;
}

void json_end_object(struct json_writer *json)
{
	buffer_add_char(&json->pending, '}');
	json->needs_comma = true;
}

void json_begin_array(struct json_writer *json)
{
	json_raw(json, "[");
	json->needs_comma = false;
}

void json_end_array(struct json_writer *json)
{
	buffer_add_char(&json->pending, ']');
	json->needs_comma = true;
}

struct json_writer *json_key(struct json_writer *json, const char *key)
{
	json_text(json, key);
	buffer_add_char(&json->pending, ':');
	json->needs_comma = false;
	return json;
}

static bool is_plain(uint8_t byte, bool for_html)
{
	if (for_html && (byte == '<' || byte == '>' || byte == '&'))
		return false;
	return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

// Adds the character at `text`, which is not plain, and returns its length.
static size_t add_special(struct buffer *out, const char *text)
{
	uint32_t code_point;
	size_t length = utf8_decode(text, &code_point);
	if (!length)
		buffer_format(out, "\\\\x%02x", (uint8_t)*text);
	else if (*text == '"' || *text == '\\')
		buffer_add(out, (char[]){'\\', *text}, 2);
	else if (*text == '\n' || *text == '\t')
		buffer_add_text(out, *text == '\n' ? "\\n" : "\\t");
	else if (length == 1 || code_point == LINE_SEPARATOR || code_point == PARAGRAPH_SEPARATOR)
		buffer_format(out, "\\u%04" PRIx32, code_point);
	else
		buffer_add(out, text, length);
	return MAX(length, 1);
}

void json_text(struct json_writer *json, const char *text)
{
	if (!text) {
		json_null(json);
		return;
	}
	json_raw(json, "\"");
	while (*text) {
		const char *start = text;
		while (is_plain((uint8_t)*text, json->for_html))
			text++;
		buffer_add(&json->pending, start, (size_t)(text - start));
		if (*text)
			text += add_special(&json->pending, text);
	}
	buffer_add_char(&json->pending, '"');
}

void json_fixed(struct json_writer *json, int64_t number, unsigned decimals)
{
	uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
	for (; decimals && rest % 10 == 0; decimals--)
		rest /= 10;
	char digits[NUMBER_SIZE], *end = digits + sizeof digits, *at = end;
	if (decimals) {
		for (; decimals; decimals--, rest /= 10)
			*--at = (char)('0' + rest % 10);
		*--at = '.';
	}
	do {
		*--at = (char)('0' + rest % 10);
		rest /= 10;
	} while (rest);
	if (number < 0)
		*--at = '-';
	add_value(json, at, (size_t)(end - at));
}

void json_integer(struct json_writer *json, int64_t number)
{
	json_fixed(json, number, 0);
}

void json_real(struct json_writer *json, double number)
{
	char digits[NUMBER_SIZE] = "null";
	if (isfinite(number))
		snprintf(digits, sizeof digits, "%.15g", number);
	// The decimal comma of some locales.
	char *comma = strchr(digits, ',');
	if (comma)
		*comma = '.';
	json_raw(json, digits);
}

void json_bool(struct json_writer *json, bool value)
{
	json_raw(json, value ? "true" : "false");
}

void json_null(struct json_writer *json)
{
	json_raw(json, "null");
}
