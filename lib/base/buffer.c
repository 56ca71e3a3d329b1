#include "base/buffer.h"

#include "base/vec.h"
#include <stdio.h>

char *buffer_extend(struct buffer *buffer, size_t size)
{
	if (size > PTRDIFF_MAX)
		mem_exhausted();
	buffer->data = vec_grown(buffer->data, &buffer->capacity, MAX(buffer->size + size + 1, 64), 1);
	char *added = buffer->data + buffer->size;
	buffer->size += size;
	added[size] = '\0';
	return added;
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
	copy_bytes(buffer_extend(buffer, size), bytes, size);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_add_char(struct buffer *buffer, char character)
{
	*buffer_extend(buffer, 1) = character;
}

void buffer_add_uleb(struct buffer *buffer, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		buffer_add_char(buffer, (char)(value | 0x80));
	buffer_add_char(buffer, (char)value);
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	buffer_vformat(buffer, format, arguments);
	va_end(arguments);
}

void buffer_vformat(struct buffer *buffer, const char *format, va_list arguments)
{
	char small[256];
	va_list again;
	va_copy(again, arguments);
	int printed = vsnprintf(small, sizeof small, format, arguments);
	size_t length = (size_t)MAX(printed, 0);
	if (length < sizeof small)
		buffer_add(buffer, small, length);
	else
		vsnprintf(buffer_extend(buffer, length), length + 1, format, again);
	va_end(again);
}

void buffer_cut(struct buffer *buffer, size_t size)
{
	if (size < buffer->size) {
		buffer->size = size;
		buffer->data[size] = '\0';
	}
}

char *buffer_take(struct buffer *buffer)
{
	char *data = buffer->data ? buffer->data : mem_alloc(1, 1);
	*buffer = (struct buffer){0};
	return data;
}

void buffer_deinit(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){0};
}
