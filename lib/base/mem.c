#include "base/mem.h"

#include <profcore/command.h>

enum {
	FIRST_BLOCK_SIZE = 1024,
	LARGEST_BLOCK_SIZE = 256 * 1024
};

struct arena_block {
	struct arena_block *older;
	size_t size;
};

void mem_exhausted(void)
{
	fputs("profcore: out of memory; free some, raise ulimit -v, or record less (--rate, --duration)\n",
	      stderr);
	_Exit(PC_EXIT_FAILURE);
}

static size_t total_size(size_t count, size_t size)
{
	size_t total;
	if (__builtin_mul_overflow(count, size, &total) || total > PTRDIFF_MAX)
		mem_exhausted();
	return total ? total : 1;
}

void *mem_alloc(size_t count, size_t size)
{
	void *memory = calloc(1, total_size(count, size));
	if (!memory)
		mem_exhausted();
	return memory;
}

void *mem_resize(void *memory, size_t count, size_t size)
{
	void *resized = realloc(memory, total_size(count, size));
	if (!resized)
		mem_exhausted();
	return resized;
}

void *mem_copy(const void *bytes, size_t size)
{
	void *copy = mem_resize(NULL, 1, size);
	copy_bytes(copy, bytes, size);
	return copy;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
	size_t needed = ALIGN_UP(total_size(count, size), 8);
	if (needed > arena->room) {
		size_t usual = arena->blocks ? MIN(arena->blocks->size * 2, LARGEST_BLOCK_SIZE) : FIRST_BLOCK_SIZE;
		size_t block_size = MAX(usual, needed);
		struct arena_block *block = mem_alloc(1, sizeof *block + block_size);
		*block = (struct arena_block){arena->blocks, block_size};
		*arena = (struct arena){block, (uint8_t *)(block + 1), block_size};
	}
	void *memory = arena->next;
	arena->next += needed;
	arena->room -= needed;
	return memory;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	void *copy = arena_alloc(arena, 1, size);
	copy_bytes(copy, bytes, size);
	return copy;
}

char *arena_text(struct arena *arena, const char *text)
{
	return text ? arena_text_n(arena, text, strlen(text)) : NULL;
}

char *arena_text_n(struct arena *arena, const char *text, size_t length)
{
	char *copy = arena_alloc(arena, 1, length + 1);
	copy_bytes(copy, text, length);
	return copy;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	int length = vsnprintf(NULL, 0, format, arguments);
	va_end(arguments);
	size_t size = (size_t)MAX(length, 0) + 1;
	char *text = arena_alloc(arena, 1, size);
	va_start(arguments, format);
	vsnprintf(text, size, format, arguments);
	va_end(arguments);
	return text;
}

void arena_deinit(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;
		arena->blocks = block->older;
		free(block);
	}
	*arena = (struct arena){0};
}
