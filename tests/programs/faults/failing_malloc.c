// Preloaded, makes every allocation fail from number FAIL_FROM on. Without that, prints their count.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);

static _Atomic long made_count;
static long fail_from;

__attribute__((constructor)) static void begin(void)
{
	const char *text = getenv("FAIL_FROM");
	fail_from = text ? atol(text) : 0;
}

__attribute__((destructor)) static void end(void)
{
	if (!fail_from)
		printf("%ld\n", (long)made_count);
}

static int fails(void)
{
	if (++made_count < fail_from || !fail_from)
		return 0;
	errno = ENOMEM; // pthread_create asserts it
	return 1;
}

void *malloc(size_t size)
{
	return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	return fails() ? NULL : __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
	return fails() ? NULL : __libc_realloc(memory, size);
}
