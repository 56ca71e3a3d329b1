// Writes JSON as a stream, with the commas put in. The result is always valid UTF-8.
//     SCOPED(json_writer) json = json_writer_of(writer);
//     json_begin_object(&json);
//     json_text(json_key(&json, "name"), name);
//     json_end_object(&json);
#pragma once

#include "base/buffer.h"
#include <profcore/output.h>

struct json_writer {
	pc_writer *file;       // or NULL, and then the whole document stays in `pending`
	struct buffer pending; // not yet in the file
	bool for_html;         // also escape whatever could end or upset a <script> element
	bool needs_comma;
};

static inline struct json_writer json_writer_of(pc_writer *file)
{
	return (struct json_writer){.file = file};
}

// Needed only before writing to the file by other means.
void json_flush(struct json_writer *json);
// Flushes too.
void json_writer_deinit(struct json_writer *json);

void json_begin_object(struct json_writer *json);
void json_end_object(struct json_writer *json);
void json_begin_array(struct json_writer *json);
void json_end_array(struct json_writer *json);
// Returns `json`, for the value.
struct json_writer *json_key(struct json_writer *json, const char *key);

// NULL gives null. A byte that is not UTF-8 is spelled \xNN, so that different names stay different.
void json_text(struct json_writer *json, const char *text);
void json_integer(struct json_writer *json, int64_t number);
// `number` divided by ten to the power of `decimals` (at most 18), exactly: nanoseconds as ms with 6.
void json_fixed(struct json_writer *json, int64_t number, unsigned decimals);
// To 15 digits. What is not finite gives null.
void json_real(struct json_writer *json, double number);
void json_bool(struct json_writer *json, bool value);
void json_null(struct json_writer *json);
// A value, or members of an object, that are JSON already.
void json_raw(struct json_writer *json, const char *text);
