// Writes the fields of a protobuf message, without a schema.
#pragma once

#include "base/hash.h"
#include "base/text.h"
#include "schema.h"

enum {
	MAX_VARINT_SIZE = 10
};

static inline uint8_t *put_varint(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	return at;
}

static inline void add_head(struct buffer *out, unsigned field, enum wire_type type, uint64_t value)
{
	uint8_t bytes[2 * MAX_VARINT_SIZE];
	buffer_add(out, bytes, (size_t)(put_varint(put_varint(bytes, field << 3 | type), value) - bytes));
}

// Zero is left out, as it is what a missing field means.
static inline void add_number(struct buffer *out, unsigned field, uint64_t value)
{
	if (value)
		add_head(out, field, WIRE_VARINT, value);
}

// Moves the bytes of `part` into a field.
static inline void add_part(struct buffer *out, unsigned field, struct buffer *part)
{
	add_head(out, field, WIRE_BYTES, part->size);
	buffer_add(out, part->data, part->size);
	buffer_cut(part, 0);
}

static inline void add_bytes(struct buffer *out, unsigned field, const void *bytes, size_t size)
{
	add_head(out, field, WIRE_BYTES, size);
	buffer_add(out, bytes, size);
}

static inline void add_fixed64(struct buffer *out, unsigned field, uint64_t value)
{
	buffer_add_uleb(out, field << 3 | WIRE_FIXED64);
	buffer_add(out, &value, sizeof value);
}

// Readers refuse a whole message for one text that is not UTF-8.
static inline void add_text(struct buffer *out, unsigned field, const char *text)
{
	SCOPED(buffer) valid = {0};
	text_add_valid(&valid, text);
	add_part(out, field, &valid);
}

// Numbers the rows of one of a profile's tables 1, 2, 3... as they are first used.
struct numbering {
	uint32_t *ids; // one for each row
	VEC(uint32_t) rows;
};

static inline uint32_t id_of(struct numbering *numbering, uint32_t row)
{
	if (!numbering->ids[row]) {
		vec_push(&numbering->rows, row);
		numbering->ids[row] = (uint32_t)numbering->rows.count;
	}
	return numbering->ids[row];
}

static inline void numbering_deinit(struct numbering *numbering)
{
	free(numbering->ids);
	vec_deinit(&numbering->rows);
}
