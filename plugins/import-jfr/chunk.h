// One chunk of a Flight Recorder file. It describes its own types, so values are found by the names of
// their fields. A value that is missing reads as 0 or NULL, and so do its fields.
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"

#define JFR_MAGIC "FLR" // with its NUL

enum {
	JFR_HEADER_SIZE = 68
};

struct jfr_header {
	uint16_t major_version, minor_version;
	uint64_t size, constants_offset, metadata_offset;
	uint64_t start_unix_ns, duration_ns, start_ticks, ticks_per_second;
	bool has_varints;
};

struct jfr_field {
	const char *name;
	uint64_t type_id;
	bool is_array, is_constant; // a constant is stored as its key in the type's pool
};

struct jfr_type {
	const char *name;
	size_t size; // of a primitive without varints; else 0
	bool is_integer, is_text;
	VEC(struct jfr_field) fields;
	struct map constants; // offsets by key
};

struct jfr_value {
	const struct jfr_type *type; // NULL if it is missing
	size_t offset;
};

struct jfr_chunk {
	struct span bytes;
	struct jfr_header header;
	struct map types; // by id
	struct text_table texts;
	struct map text_at; // by offset
	struct buffer scratch, units;
	uint64_t steps_left; // keeps a damaged chunk from being read again and again
	bool is_damaged;
};

// False unless the bytes start with the magic number.
bool jfr_header_read(struct span bytes, struct jfr_header *header);
// Starts as {bytes, header}. Reads the types and indexes the constants; false if they are damaged.
bool jfr_chunk_read(struct jfr_chunk *chunk);
void jfr_chunk_deinit(struct jfr_chunk *chunk);

// Walks the events, with *offset at first JFR_HEADER_SIZE. An event of an unknown type is missing.
bool jfr_next_event(struct jfr_chunk *chunk, size_t *offset, struct jfr_value *event);

struct jfr_value jfr_get(struct jfr_chunk *chunk, struct jfr_value value, const char *field);
// These read a field. A type that only wraps a text, such as a symbol, reads as that text.
uint64_t jfr_number(struct jfr_chunk *chunk, struct jfr_value value, const char *field);
// Lasts as long as the chunk; "" if it is missing.
const char *jfr_text(struct jfr_chunk *chunk, struct jfr_value value, const char *field);

struct jfr_array {
	const struct jfr_field *field;
	struct cursor cursor;
	uint64_t count; // of the items left
};

struct jfr_array jfr_array(struct jfr_chunk *chunk, struct jfr_value value, const char *field);
bool jfr_next_item(struct jfr_chunk *chunk, struct jfr_array *array, struct jfr_value *item);

// Between chunk.c and value.c:
uint64_t jfr_read_integer(const struct jfr_chunk *chunk, struct cursor *cursor, size_t size);
const char *jfr_read_text(struct jfr_chunk *chunk, struct cursor *cursor);
void jfr_skip(struct jfr_chunk *chunk, struct cursor *cursor, const struct jfr_type *type, unsigned depth);
struct cursor jfr_cursor(const struct jfr_chunk *chunk, uint64_t offset);
