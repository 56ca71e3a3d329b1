// Small things that nearly every file needs.
#pragma once

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#undef MIN
#undef MAX
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
// -1, 0 or 1, for qsort.
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define ALIGN_UP(value, alignment) (((value) + (alignment)-1) / (alignment) * (alignment))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

#if defined(__MINGW32__) && !defined(__clang__)
#define PRINTF_LIKE(text, first) __attribute__((format(gnu_printf, text, first)))
#else
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#endif

// `SCOPED(buffer) line = {0};` declares a struct buffer, and calls buffer_deinit as it leaves scope.
#define SCOPED(name) __attribute__((cleanup(name##_deinit))) struct name
// `AUTO_FREE char *path = ...;` frees the pointer as it leaves scope.
#define AUTO_FREE __attribute__((cleanup(auto_free)))

static inline void auto_free(const void *variable)
{
	free(*(void *const *)variable);
}

// Stops at the limits, for amounts that may come from any file.
static inline int64_t add_saturating(int64_t a, int64_t b)
{
	int64_t sum;
	return __builtin_add_overflow(a, b, &sum) ? (b < 0 ? INT64_MIN : INT64_MAX) : sum;
}

// Borrowed bytes.
struct span {
	const uint8_t *data;
	size_t size;
};

// The part of `span` at `offset`, or an empty span with no data when that is not all inside.
static inline struct span span_slice(struct span span, uint64_t offset, uint64_t size)
{
	if (!span.data || offset > span.size || size > span.size - offset)
		return (struct span){0};
	return (struct span){span.data + offset, (size_t)size};
}

enum {
	CACHE_LINE = 64
};

// For bytes that another CPU wrote, where each read's place depends on the one before: lets the misses
// overlap.
static inline void span_fetch_ahead(struct span span)
{
	for (size_t offset = 0; offset < span.size; offset += CACHE_LINE)
		__builtin_prefetch(span.data + offset);
}

// The text that starts at `offset`, or NULL unless it also ends inside the span.
static inline const char *span_text(struct span span, uint64_t offset)
{
	if (offset >= span.size || !memchr(span.data + offset, 0, span.size - (size_t)offset))
		return NULL;
	return (const char *)span.data + offset;
}

// memcpy that allows NULL with a size of zero.
static inline void copy_bytes(void *to, const void *from, size_t size)
{
	if (size)
		memcpy(to, from, size);
}
