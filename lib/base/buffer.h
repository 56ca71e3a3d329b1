// Growing bytes or text. Starts as {0}. A NUL always follows the contents.
#pragma once

#include "base/mem.h"

struct buffer {
	char *data;
	size_t size, capacity;
};

// Adds `size` bytes for the caller to fill in.
ALLOCATES char *buffer_extend(struct buffer *buffer, size_t size);
void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_char(struct buffer *buffer, char character);
void buffer_add_uleb(struct buffer *buffer, uint64_t value);
PRINTF_LIKE(2, 3) void buffer_format(struct buffer *buffer, const char *format, ...);
PRINTF_LIKE(2, 0) void buffer_vformat(struct buffer *buffer, const char *format, va_list arguments);
// Keeps the first `size` bytes, and the memory.
void buffer_cut(struct buffer *buffer, size_t size);
// The caller frees the result; the buffer is left empty.
ALLOCATES char *buffer_take(struct buffer *buffer);
void buffer_deinit(struct buffer *buffer);

static inline const char *buffer_text(const struct buffer *buffer)
{
	return buffer->data ? buffer->data : "";
}

static inline struct span buffer_span(const struct buffer *buffer)
{
	return (struct span){(const uint8_t *)buffer_text(buffer), buffer->size};
}
