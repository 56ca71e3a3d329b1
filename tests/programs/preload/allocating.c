/* Usage: allocating MODE. Each mode allocates known amounts, in a way that could trip a heap profiler. */
#define _GNU_SOURCE
#include "burn.h"
#include "filter.h"
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), _exit(9)))
#define MB 1000000

static void *volatile kept;

NOINLINE void by_malloc(void)
{
	kept = malloc(1001);
}
NOINLINE void by_calloc(void)
{
	kept = calloc(2, 501);
}
NOINLINE void by_realloc(void)
{
	kept = malloc(7), kept = realloc(kept, 1003);
}
NOINLINE void by_reallocarray(void)
{
	kept = malloc(7), kept = reallocarray(kept, 4, 251);
}
NOINLINE void by_memalign(void)
{
	kept = memalign(64, 1005);
}
NOINLINE void by_aligned_alloc(void)
{
	kept = aligned_alloc(16, 1008);
}
NOINLINE void by_valloc(void)
{
	kept = valloc(1007);
}
NOINLINE void by_posix_memalign(void)
{
	REQUIRE(!posix_memalign((void **)&kept, 256, 1006));
}
NOINLINE void by_strdup(void)
{
	kept = "twelve bytes", kept = strdup(kept);
}
NOINLINE void freed_again(void)
{
	kept = malloc(5000), free(kept);
}

NOINLINE void failing(void)
{
	volatile size_t huge = SIZE_MAX / 2;
	kept = malloc(1009);
	REQUIRE(!realloc(kept, huge));
	REQUIRE(!calloc(huge, 4) && !reallocarray(kept, huge, 4) &&
	        posix_memalign((void **)&kept, 3, 8) == EINVAL);
}

NOINLINE void freed_after_failure(void)
{
	kept = malloc(1010);
	REQUIRE(!realloc(kept, SIZE_MAX / 2));
	free(kept);
}

static void family(void)
{
	by_malloc(), by_calloc(), by_realloc(), by_reallocarray(), by_memalign(), by_aligned_alloc(), by_valloc();
	by_posix_memalign(), by_strdup(), freed_again(), failing(), freed_after_failure();
}

NOINLINE void leak(int count, size_t size)
{
	while (count--)
		kept = malloc(size);
}
NOINLINE void churn(int count, size_t size)
{
	while (count--)
		kept = malloc(size), free(kept);
}
#define NAMED_LEAK(name, size) \
	NOINLINE void name(void) \
	{ \
		leak(1, size); \
		KEEP_FRAME(); \
	}
NAMED_LEAK(in_parent, 10 * MB)
NAMED_LEAK(in_child, 20 * MB)
NAMED_LEAK(after_exec, 30 * MB)
NAMED_LEAK(in_raw_child, 40 * MB)
NAMED_LEAK(after_closing, 50 * MB)
NAMED_LEAK(on_coroutine, 60 * MB)

static void children(void)
{
	in_parent();
	void *inherited = kept;
	if (!fork())
		free(inherited), in_child(), _exit(0);
	if (!fork())
		execl("/proc/self/exe", "allocating", "after_exec", NULL), _exit(1);
	if (!syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))
		in_raw_child(), _exit(0);
	for (int status; wait(&status) > 0;)
		REQUIRE(status == 0);
}

/* Nothing that the program can see may change. */
static void unchanged(void)
{
	for (int descriptor = 3; descriptor < 1024; descriptor++)
		close(descriptor);
	feclearexcept(FE_ALL_EXCEPT);
	errno = EDOM;
	after_closing();
	churn(1000, 100);
	REQUIRE(errno == EDOM && !fetestexcept(FE_ALL_EXCEPT) && open("/dev/null", O_RDONLY) == 3);
}

/* Each thread frees and resizes what the others allocated. */
static void *_Atomic shared[64];
static NOINLINE void *trade(void *seed)
{
	for (unsigned i = 0, state = (uintptr_t)seed; i < 5000; i++) {
		state = state * 1664525u + 1013904223u;
		void *block = realloc(atomic_exchange(&shared[state >> 26], NULL), 2000 + (state >> 12 & 4095));
		free(atomic_exchange(&shared[state >> 20 & 63], block));
	}
	return NULL;
}

static void threads(void)
{
	pthread_t all[4];
	for (uintptr_t i = 0; i < 4; i++)
		pthread_create(&all[i], NULL, trade, (void *)i);
	for (int i = 0; i < 20; i++, wait(NULL))
		if (!fork())
			churn(10, 100), _exit(0);
	for (int i = 0; i < 4; i++)
		pthread_join(all[i], NULL);
	for (int i = 0; i < 64; i++)
		free(shared[i]);
}

/* Its stack ends right below a page that cannot be read. */
static void coroutine(void)
{
#ifdef __GLIBC__
	static ucontext_t outer, inner;
	char *stack = mmap(NULL, 2 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mprotect(stack + (1 << 16), 1 << 16, PROT_NONE);
	getcontext(&inner);
	inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = 1 << 16};
	inner.uc_link = &outer;
	makecontext(&inner, on_coroutine, 0);
	swapcontext(&outer, &inner);
#endif
}

static void confined(void)
{
	allow_only_memory_calls();
	leak(1, 20 * MB);
	_exit(0);
}

NOINLINE void spike(void)
{
	churn(1, 300 * MB);
	KEEP_FRAME();
}
static void peak(void)
{
	spike(), in_parent();
}

static void await_line(void)
{
	puts("ready");
	fflush(stdout);
	for (char byte; read(0, &byte, 1) == 1 && byte != '\n';)
		continue;
}

static void unexplained(void)
{
	memset(mmap(NULL, 100 * MB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 100 * MB);
	await_line();
}

/* Frees more blocks, while the test keeps profcore stopped, than the channel has room for. */
enum {
	MANY = 1 << 17
};
NOINLINE void freed_unseen(void **blocks, int count)
{
	while (count--)
		blocks[count] = malloc(8);
}
static void many_frees(void)
{
	static void *blocks[3 * MANY];
	freed_unseen(blocks, 3 * MANY);
	await_line();
	for (int i = 0; i < 3 * MANY; i++)
		free(blocks[i]);
	await_line();
	in_parent();
}

static void flood(void)
{
	await_line();
	churn(100000, 20 * MB);
	await_line();
}

static void steps(void)
{
	in_parent();
	void *first = kept;
	await_line();
	free(first);
	in_child();
	await_line();
}

/* A stray pointer runs through the shared memory. */
static void scribble(void)
{
	in_parent();
	uint32_t *memory = shmat(atoi(getenv("PROFCORE_HEAP")), NULL, 0), state = 1;
	for (int round = 0; round < 50; round++, churn(100, 10 * MB), usleep(1000))
		for (int i = 0; i < 20000; i++)
			state = state * 1664525u + 1013904223u,
			memory[64 + (state >> 8) % (1 << 20)] = state >> (state & 31);
}

int main(int argc, char **argv)
{
#define MODE(name) \
	if (argc == 2 && !strcmp(argv[1], #name)) \
		return name(), 0;
	MODE(family)
	MODE(children)
	MODE(after_exec)
	MODE(unchanged)
	MODE(threads)
	MODE(coroutine)
	MODE(confined)
	MODE(peak) MODE(unexplained) MODE(many_frees) MODE(flood) MODE(steps) MODE(scribble) return 2;
}
