// Allocation that does not return on failure: it prints one message and ends the process with status
// 125. Files appear whole or not at all, so that is safe at any point. In return, a size that comes
// from outside bytes must be checked against those bytes before it is allocated.
#pragma once

#include "base/common.h"

#define ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

__attribute__((noreturn)) void mem_exhausted(void);
// Zeroed. Release these with free.
ALLOCATES void *mem_alloc(size_t count, size_t size);
ALLOCATES void *mem_resize(void *memory, size_t count, size_t size);
ALLOCATES void *mem_copy(const void *bytes, size_t size);
#define NEW(type) ((type *)mem_alloc(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)mem_alloc(count, sizeof(type)))

// Many allocations with one owner, freed together. Starts as {0}; what it gives never moves.
struct arena {
	struct arena_block *blocks;
	uint8_t *next;
	size_t room;
};

// Zeroed and aligned to 8.
ALLOCATES void *arena_alloc(struct arena *arena, size_t count, size_t size);
ALLOCATES void *arena_copy(struct arena *arena, const void *bytes, size_t size);
// NULL gives NULL.
char *arena_text(struct arena *arena, const char *text);
ALLOCATES char *arena_text_n(struct arena *arena, const char *text, size_t length);
PRINTF_LIKE(2, 3) ALLOCATES char *arena_format(struct arena *arena, const char *format, ...);
void arena_deinit(struct arena *arena);
