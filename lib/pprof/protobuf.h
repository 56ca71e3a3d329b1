// Reads the fields of a protobuf message, without a schema.
#pragma once

#include "base/cursor.h"
#include "schema.h"

struct field {
	uint64_t id;
	enum wire_type type;
	uint64_t number;   // or 0
	struct span bytes; // or empty
};

// False at the end, and when the cursor fails.
static inline bool field_next(struct cursor *message, struct field *field)
{
	if (!cursor_left(message))
		return false;
	uint64_t tag = cursor_uleb(message);
	*field = (struct field){tag >> 3, (enum wire_type)(tag & 7)};
	if (field->type == WIRE_VARINT)
		field->number = cursor_uleb(message);
	else if (field->type == WIRE_BYTES)
		field->bytes = cursor_span(message, cursor_uleb(message));
	else if (field->type == WIRE_FIXED64 || field->type == WIRE_FIXED32)
		field->number = cursor_uint(message, field->type == WIRE_FIXED64 ? 8 : 4);
	else
		cursor_fail(message);
	return !message->failed;
}

struct numbers {
	uint64_t *items;
	size_t count, capacity;
};

// The numeric fields of a small message, by id.
struct record {
	uint64_t at[MAPPING_HAS_INLINE_FRAMES + 1];
};

static inline bool record_read(struct span bytes, struct record *record)
{
	*record = (struct record){0};
	struct cursor message = cursor_of(bytes);
	for (struct field field; field_next(&message, &field);)
		if (field.id < COUNT_OF(record->at))
			record->at[field.id] = field.number;
	return !message.failed;
}
