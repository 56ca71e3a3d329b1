// Reads JSON as a stream, in constant memory but for the longest text. As with a cursor, a fault sets
// `failed` for good and all later reads give nothing, so a parser checks once, at the end:
//     SCOPED(json_reader) json = json_reader_of(input);
//     json_enter_object(&json);
//     for (const char *key; (key = json_next_key(&json));)
//         if (text_equal(key, "times"))
//             for (json_enter_array(&json); json_next_item(&json);)
//                 add(json_read_number(&json));
//         else
//             json_skip(&json);
//     return json_finish(&json, error);
// Reading a value of another type than is there is a fault.
//
// cJSON is not used for profiles because it builds the whole tree first: for a .cpuprofile of 10 MB with
// a million samples it took 170 MB and 0.3 s of CPU time, against 1 MB and 0.05 s here. It also keeps numbers
// as doubles, which lose the last digits of large counts, and gives nothing of a file that is cut short.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include <profcore/importer.h>

#define JSON_MAX_DEPTH 4096
#define JSON_MAX_TEXT_SIZE (16U << 20) // of a text that is read; one that is skipped may be any size

enum json_type {
	JSON_NOTHING, // the end of the input, or no value
	JSON_NULL,
	JSON_BOOL,
	JSON_NUMBER,
	JSON_TEXT,
	JSON_ARRAY,
	JSON_OBJECT
};

// digits * 10^exponent. Digits past the first 19 or so are dropped.
struct json_decimal {
	uint64_t digits;
	int64_t exponent;
	bool is_negative;
};

struct json_reader {
	pc_input *input;
	uint8_t *block;
	const uint8_t *at, *end;
	uint64_t end_offset;
	struct buffer key, text;
	unsigned depth;
	bool is_first; // in its array or object
	bool failed;
	bool is_cut; // the fault is that the input ended
	pc_error fault;
};

struct json_reader json_reader_of(pc_input *input);
struct json_reader json_reader_of_span(struct span bytes);
void json_reader_deinit(struct json_reader *json);
// False, with the first fault and its place, if there was one or if more than white space is left.
bool json_finish(struct json_reader *json, pc_error *error);
// For a parser's own faults.
PRINTF_LIKE(2, 3) void json_fail(struct json_reader *json, const char *format, ...);

// The type of the next value.
enum json_type json_peek(struct json_reader *json);
void json_skip(struct json_reader *json);

bool json_enter_object(struct json_reader *json);
// Lasts until the next key at any depth. NULL leaves the object; else read or skip one value.
const char *json_next_key(struct json_reader *json);
bool json_enter_array(struct json_reader *json);
// False leaves the array; else read or skip one value.
bool json_next_item(struct json_reader *json);

// Lasts until the next value; "" on failure. \u0000 and lone surrogates become U+FFFD, and bytes that
// are not UTF-8 pass as they are.
const char *json_read_text(struct json_reader *json);
// Always finite.
double json_read_number(struct json_reader *json);
// The number times ten to the power of `decimals`, rounded and held within int64_t, without going
// through a double: ms as nanoseconds with 6.
int64_t json_read_fixed(struct json_reader *json, unsigned decimals);
int64_t json_read_integer(struct json_reader *json);
// For a number whose unit comes later: json_read_fixed in two steps.
struct json_decimal json_read_decimal(struct json_reader *json);
int64_t json_decimal_fixed(struct json_decimal number, unsigned decimals);
bool json_read_bool(struct json_reader *json);
// Takes a null if one is next, and is never a fault.
bool json_take_null(struct json_reader *json);

// For a probe, which sees only a file's start: whether the key, given with its quotes, is there at any depth.
bool json_head_has_key(const char *head, const char *quoted_key);
