#include "json/reader.h"

#include "base/text.h"
#include <float.h>

enum {
	BLOCK_SIZE = 64 * 1024,
	END = -1,
	MAX_EXPONENT = 100000,
	SURROGATE_HIGH = 0xd800,
	SURROGATE_LOW = 0xdc00,
	SURROGATE_END = 0xe000,
	REPLACEMENT = 0xfffd
};

struct json_reader json_reader_of(pc_input *input)
{
	return (struct json_reader){.input = input, .block = mem_resize(NULL, BLOCK_SIZE, 1)};
}

struct json_reader json_reader_of_span(struct span bytes)
{
	const uint8_t *end = bytes.size ? bytes.data + bytes.size : bytes.data;
	return (struct json_reader){.at = bytes.data, .end = end, .end_offset = bytes.size};
}

void json_reader_deinit(struct json_reader *json)
{
	free(json->block);
	buffer_deinit(&json->key);
	buffer_deinit(&json->text);
}

void json_fail(struct json_reader *json, const char *format, ...)
{
	if (json->failed)
		return;
	SCOPED(buffer) cause = {0};
	va_list arguments;
	va_start(arguments, format);
	buffer_vformat(&cause, format, arguments);
	va_end(arguments);
	error_set(&json->fault, "%s at byte %" PRIu64, buffer_text(&cause),
	          json->end_offset - (uint64_t)(json->end - json->at));
	json->failed = true;
	json->input = NULL;
	json->at = json->end;
}

static int refill(struct json_reader *json)
{
	size_t size = json->input ? json->input->read(json->input, json->block, BLOCK_SIZE) : 0;
	if (size < BLOCK_SIZE)
		json->input = NULL;
	if (!size)
		return END;
	json->at = json->block;
	json->end = json->block + size;
	json->end_offset += size;
	return *json->at;
}

static inline int peek_byte(struct json_reader *json)
{
	return json->at != json->end ? *json->at : refill(json);
}

static inline bool take_byte(struct json_reader *json, int byte)
{
	if (peek_byte(json) != byte)
		return false;
	json->at++;
	return true;
}

static inline int peek_token(struct json_reader *json)
{
	for (;; json->at++) {
		int byte = peek_byte(json);
		if (byte != ' ' && byte != '\n' && byte != '\r' && byte != '\t')
			return byte;
	}
}

static bool fail_expecting(struct json_reader *json, const char *what)
{
	if (!json->failed && peek_byte(json) == END) {
		json->is_cut = true;
		json_fail(json, "the JSON is cut short");
	}
	json_fail(json, "expected %s in the JSON", what);
	return false;
}

static inline bool expect(struct json_reader *json, int byte, const char *what)
{
	if (peek_token(json) != byte)
		return fail_expecting(json, what);
	json->at++;
	return true;
}

bool json_finish(struct json_reader *json, pc_error *error)
{
	if (peek_token(json) != END)
		json_fail(json, "something follows the JSON");
	if (json->failed)
		*error = json->fault;
	return !json->failed;
}

static inline bool is_digit(int byte)
{
	return byte >= '0' && byte <= '9';
}

enum json_type json_peek(struct json_reader *json)
{
	int byte = peek_token(json);
	switch (byte) {
	case '{':
		return JSON_OBJECT;
	case '[':
		return JSON_ARRAY;
	case '"':
		return JSON_TEXT;
	case 'n':
		return JSON_NULL;
	case 't':
	case 'f':
		return JSON_BOOL;
	default:
		return byte == '-' || is_digit(byte) ? JSON_NUMBER : JSON_NOTHING;
	}
}

static bool enter(struct json_reader *json, int opener, const char *what)
{
	if (expect(json, opener, what) && ++json->depth > JSON_MAX_DEPTH)
		json_fail(json, "the JSON nests more than %d deep", JSON_MAX_DEPTH);
	json->is_first = true;
	return !json->failed;
}

static inline bool next(struct json_reader *json, int closer)
{
	bool is_first = json->is_first;
	json->is_first = false;
	if (peek_token(json) == closer) {
		json->at++;
		json->depth--;
		return false;
	}
	return is_first ? !json->failed : expect(json, ',', "a comma");
}

bool json_enter_object(struct json_reader *json)
{
	return enter(json, '{', "an object");
}

bool json_enter_array(struct json_reader *json)
{
	return enter(json, '[', "an array");
}

bool json_next_item(struct json_reader *json)
{
	return next(json, ']');
}

static uint32_t read_utf16_unit(struct json_reader *json)
{
	uint32_t unit = 0;
	for (int i = 0; i < 4; i++, json->at++) {
		int byte = peek_byte(json), lower = byte | 0x20;
		if (!is_digit(byte) && (lower < 'a' || lower > 'f')) {
			fail_expecting(json, "four hex digits");
			return 0;
		}
		unit = unit << 4 | (uint32_t)(is_digit(byte) ? byte - '0' : lower - 'a' + 10);
	}
	return unit;
}

// Reads what follows a backslash, as a UTF-16 unit.
static uint32_t read_escape(struct json_reader *json)
{
	static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
	if (take_byte(json, 'u'))
		return read_utf16_unit(json);
	for (size_t i = 0; letters[i]; i++)
		if (take_byte(json, letters[i]))
			return (uint32_t)meanings[i];
	fail_expecting(json, "an escape");
	return 0;
}

// Reads a run of escapes, as a surrogate pair takes two.
static void read_escapes(struct json_reader *json, struct buffer *out)
{
	uint32_t high = 0;
	while (out->size <= JSON_MAX_TEXT_SIZE && take_byte(json, '\\')) {
		uint32_t unit = read_escape(json);
		if (high && unit >= SURROGATE_LOW && unit < SURROGATE_END)
			unit = 0x10000 + ((high - SURROGATE_HIGH) << 10) + (unit - SURROGATE_LOW);
		else if (high)
			utf8_add(out, REPLACEMENT);
		high = unit >= SURROGATE_HIGH && unit < SURROGATE_LOW ? unit : 0;
		if (!high)
			utf8_add(out, unit ? unit : REPLACEMENT);
	}
	if (high)
		utf8_add(out, REPLACEMENT);
}

// With `is_skipped`, `out` holds only the latest piece.
static const char *read_text_into(struct json_reader *json, struct buffer *out, bool is_skipped)
{
	buffer_cut(out, 0);
	expect(json, '"', "a string");
	while (!json->failed && !take_byte(json, '"')) {
		int byte = peek_byte(json);
		if (is_skipped)
			buffer_cut(out, 0);
		if (out->size > JSON_MAX_TEXT_SIZE) {
			json_fail(json, "a JSON string is longer than the limit of %u MB", JSON_MAX_TEXT_SIZE >> 20);
		} else if (byte == '\\') {
			read_escapes(json, out);
		} else if (byte < ' ') {
			fail_expecting(json, "the end of a string");
		} else {
			const uint8_t *start = json->at, *at = start;
			while (at != json->end && *at >= ' ' && *at != '"' && *at != '\\')
				at++;
			buffer_add(out, start, (size_t)(at - start));
			json->at = at;
		}
	}
	return json->failed ? "" : buffer_text(out);
}

const char *json_read_text(struct json_reader *json)
{
	return read_text_into(json, &json->text, false);
}

const char *json_next_key(struct json_reader *json)
{
	if (!next(json, '}'))
		return NULL;
	const char *key = read_text_into(json, &json->key, false);
	return expect(json, ':', "a colon") ? key : NULL;
}

static void read_digits(struct json_reader *json, struct json_decimal *number, bool is_fraction)
{
	if (!is_digit(peek_byte(json)))
		fail_expecting(json, "a number");
	for (int byte; is_digit(byte = peek_byte(json)); json->at++) {
		bool fits = number->digits < UINT64_MAX / 10;
		if (fits)
			number->digits = number->digits * 10 + (uint64_t)(byte - '0');
		number->exponent += !fits - is_fraction;
	}
}

struct json_decimal json_read_decimal(struct json_reader *json)
{
	peek_token(json);
	struct json_decimal number = {.is_negative = take_byte(json, '-')};
	read_digits(json, &number, false);
	if (take_byte(json, '.'))
		read_digits(json, &number, true);
	if (take_byte(json, 'e') || take_byte(json, 'E')) {
		struct json_decimal power = {.is_negative = !take_byte(json, '+') && take_byte(json, '-')};
		read_digits(json, &power, false);
		number.exponent += (int64_t)MIN(power.digits, MAX_EXPONENT) * (power.is_negative ? -1 : 1);
	}
	return json->failed ? (struct json_decimal){0} : number;
}

double json_read_number(struct json_reader *json)
{
	struct json_decimal number = json_read_decimal(json);
	double value = (double)number.digits;
	if (number.exponent <= 0 && number.exponent >= -22 && number.digits >> DBL_MANT_DIG == 0) {
		// Both operands are exact, so the quotient is rounded rightly.
		double divisor = 1;
		for (; number.exponent; number.exponent++)
			divisor *= 10;
		value /= divisor;
	} else {
		// Spelled without a decimal point, which depends on the locale.
		char text[48];
		snprintf(text, sizeof text, "%" PRIu64 "e%" PRId64, number.digits, number.exponent);
		value = strtod(text, NULL);
		value = MIN(value, DBL_MAX);
	}
	return number.is_negative ? -value : value;
}

int64_t json_decimal_fixed(struct json_decimal number, unsigned decimals)
{
	uint64_t value = number.digits;
	int64_t exponent = number.exponent + decimals;
	for (; exponent < 0 && value; exponent++)
		value = value / 10 + (exponent == -1 && value % 10 >= 5);
	for (; exponent > 0 && value && value < INT64_MAX; exponent--)
		value = value > INT64_MAX / 10 ? INT64_MAX : value * 10;
	int64_t held = (int64_t)MIN(value, INT64_MAX);
	return number.is_negative ? -held : held;
}

int64_t json_read_fixed(struct json_reader *json, unsigned decimals)
{
	return json_decimal_fixed(json_read_decimal(json), decimals);
}

int64_t json_read_integer(struct json_reader *json)
{
	return json_read_fixed(json, 0);
}

static bool read_word(struct json_reader *json, const char *word)
{
	for (const char *letter = word; *letter; letter++)
		if (!take_byte(json, *letter))
			return fail_expecting(json, word);
	return true;
}

bool json_read_bool(struct json_reader *json)
{
	bool value = peek_token(json) != 'f';
	return read_word(json, value ? "true" : "false") && value;
}

bool json_take_null(struct json_reader *json)
{
	return peek_token(json) == 'n' && read_word(json, "null");
}

void json_skip(struct json_reader *json)
{
	switch (json_peek(json)) {
	case JSON_OBJECT:
		for (json_enter_object(json); json_next_key(json);)
			json_skip(json);
		break;
	case JSON_ARRAY:
		for (json_enter_array(json); json_next_item(json);)
			json_skip(json);
		break;
	case JSON_TEXT:
		read_text_into(json, &json->text, true);
		break;
	case JSON_NUMBER:
		json_read_decimal(json);
		break;
	case JSON_BOOL:
		json_read_bool(json);
		break;
	case JSON_NULL:
		json_take_null(json);
		break;
	case JSON_NOTHING:
		fail_expecting(json, "a value");
		break;
	}
}

bool json_head_has_key(const char *head, const char *quoted_key)
{
	while ((head = strstr(head, quoted_key))) {
		head += strlen(quoted_key);
		if (head[strspn(head, " \t")] == ':')
			return true;
	}
	return false;
}
