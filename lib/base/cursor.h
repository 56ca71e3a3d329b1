// The reader that all outside bytes go through. A read past the end gives zero or nothing, moves to
// the end and sets `failed` for good, so a parser reads a whole record and then checks once.
#pragma once

#include "base/common.h"

struct cursor {
	const uint8_t *data;
	size_t size, offset;
	bool big_endian, failed;
};

static inline struct cursor cursor_of(struct span span)
{
	return (struct cursor){.data = span.data, .size = span.size};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return cursor->size - cursor->offset;
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->failed = true;
	cursor->offset = cursor->size;
}

static inline void cursor_seek(struct cursor *cursor, uint64_t offset)
{
	if (cursor->failed || offset > cursor->size)
		cursor_fail(cursor);
	else
		cursor->offset = (size_t)offset;
}

static inline struct cursor cursor_at(struct span span, uint64_t offset)
{
	struct cursor cursor = cursor_of(span);
	cursor_seek(&cursor, offset);
	return cursor;
}

static inline struct span cursor_span(struct cursor *cursor, uint64_t size)
{
	if (size > cursor_left(cursor)) {
		cursor_fail(cursor);
		return (struct span){0};
	}
	struct span span = {cursor->data ? cursor->data + cursor->offset : NULL, (size_t)size};
	cursor->offset += span.size;
	return span;
}

static inline void cursor_skip(struct cursor *cursor, uint64_t size)
{
	cursor_span(cursor, size);
}

// A cursor over the next `size` bytes, which this one then skips.
static inline struct cursor cursor_sub(struct cursor *cursor, uint64_t size)
{
	struct cursor part = cursor_of(cursor_span(cursor, size));
	part.big_endian = cursor->big_endian;
	part.failed = cursor->failed;
	return part;
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "cursor_uint assumes a little-endian host");

// An unsigned number of 1 to 8 bytes.
static inline uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;
	if (size < 1 || size > sizeof value || size > cursor_left(cursor) || !cursor->data) {
		cursor_fail(cursor);
		return 0;
	}
	memcpy(&value, cursor->data + cursor->offset, size);
	cursor->offset += size;
	return cursor->big_endian ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	return (uint8_t)cursor_uint(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
	return (uint16_t)cursor_uint(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	return (uint32_t)cursor_uint(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	return cursor_uint(cursor, 8);
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0, shift = 0;
	uint8_t byte;
	do {
		byte = cursor_u8(cursor);
		if (shift < 64)
			value |= (uint64_t)(byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80);
	return is_signed && shift < 64 && (byte & 0x40) ? value | (UINT64_MAX << shift) : value;
}

// Also protobuf's varint.
static inline uint64_t cursor_uleb(struct cursor *cursor)
{
	return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
	return (int64_t)cursor_leb128(cursor, true);
}

// Text that ends in a NUL; "" on failure.
static inline const char *cursor_text(struct cursor *cursor)
{
	const char *text = span_text((struct span){cursor->data, cursor->size}, cursor->offset);
	if (!text) {
		cursor_fail(cursor);
		return "";
	}
	cursor->offset += strlen(text) + 1;
	return text;
}
