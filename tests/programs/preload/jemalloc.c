/* Uses jemalloc's own functions. With MIXES, jemalloc is the program's allocator, and frees malloc's too. */
#include "burn.h"
#include <stdlib.h>

void *mallocx(size_t size, int flags);
void *rallocx(void *block, size_t size, int flags);
void dallocx(void *block, int flags);
void sdallocx(void *block, size_t size, int flags);

#ifdef MIXES
#define ALLOCATE(size) malloc(size)
#else
#define ALLOCATE(size) mallocx(size, 0)
#endif

static void *volatile kept;

NOINLINE void by_mallocx(void)
{
	kept = mallocx(1001, 0);
}
NOINLINE void by_rallocx(void)
{
	kept = rallocx(ALLOCATE(7), 1002, 0);
}
NOINLINE void freed_again(void)
{
	dallocx(ALLOCATE(5000), 0);
	sdallocx(ALLOCATE(9000), 9000, 0);
}

int run(void)
{
	by_mallocx(), by_rallocx(), freed_again();
	return 0;
}
int main(void)
{
	return run();
}
