// The malloc family.
#include "allocator.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>

extern char **environ;

static void *find_then_malloc(size_t size);
static void find_then_free(void *block);

static struct {
	void *(*malloc)(size_t);
	void (*free)(void *);
	void *(*calloc)(size_t, size_t);
	void *(*realloc)(void *, size_t);
	void *(*aligned_alloc)(size_t, size_t);
	void *(*memalign)(size_t, size_t);
	int (*posix_memalign)(void **, size_t, size_t);
	void *(*valloc)(size_t);
	void *(*pvalloc)(size_t);
} next = {find_then_malloc, find_then_free};

static bool has_next, has_started;

// The first call comes before there is a second thread, since starting one allocates.
bool allocator_find(void)
{
	static bool is_searching;
	if (has_started || is_searching)
		return has_next;
	is_searching = true;
	int saved_errno = errno;
	uint64_t left = sampling_suspend();
	if (!has_next) {
		// An old dlsym calls calloc, and does without when that fails.
		next.free = preload_find_next("free");
		next.malloc = preload_find_next("malloc");
		next.calloc = preload_find_next("calloc");
		next.realloc = preload_find_next("realloc");
		has_next = true;
		next.aligned_alloc = preload_find_next("aligned_alloc");
		next.memalign = preload_find_next("memalign");
		next.posix_memalign = preload_find_next("posix_memalign");
		next.valloc = preload_find_next("valloc");
		next.pvalloc = preload_find_next("pvalloc");
		operators_find();
	}
	// The loader may allocate before the C library has its environment.
	has_started = environ;
	if (has_started)
		sampling_start();
	sampling_resume(left);
	errno = saved_errno;
	is_searching = false;
	return true;
}

static void *find_then_malloc(size_t size)
{
	return allocator_find() ? next.malloc(size) : NULL;
}

static void find_then_free(void *block)
{
	if (block && allocator_find())
		next.free(block);
}

static inline bool is_ready(void)
{
	return __builtin_expect(has_started, 1) || allocator_find();
}

// Gives the result of `call`, which allocates `size` bytes and may itself call another of our functions.
#define COUNTED(size, call) \
	({ \
		uint64_t left = sampling_suspend(); \
		void *fresh = (call); \
		sampling_resume(left); \
		sampling_count(fresh, size); \
	})

static __attribute__((noinline)) void *sampled_malloc(size_t size)
{
	return is_ready() ? COUNTED(size, next.malloc(size)) : NULL;
}

EXPORTED void *malloc(size_t size)
{
	return sampling_passes(size) ? next.malloc(size) : sampled_malloc(size);
}

static __attribute__((noinline)) void sampled_free(void *block)
{
	sampling_free(block);
	next.free(block);
}

EXPORTED void free(void *block)
{
	if (may_be_sampled(block))
		sampled_free(block);
	else
		next.free(block);
}

EXPORTED void *calloc(size_t count, size_t size)
{
	return is_ready() ? COUNTED(count * size, next.calloc(count, size)) : NULL;
}

EXPORTED void *realloc(void *block, size_t size)
{
	if (!is_ready())
		return NULL;
	uint64_t serial = may_be_sampled(block) ? sampling_begin_free(block) : 0, left = sampling_suspend();
	void *fresh = next.realloc(block, size);
	if (serial)
		sampling_end_free(block, serial, fresh || !size);
	sampling_resume(left);
	return sampling_count(fresh, size);
}

// glibc's own would not call our realloc.
EXPORTED void *reallocarray(void *block, size_t count, size_t size)
{
	size_t total;
	if (!__builtin_mul_overflow(count, size, &total))
		return realloc(block, total);
	errno = ENOMEM;
	return NULL;
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
	return is_ready() ? COUNTED(size, next.aligned_alloc(alignment, size)) : NULL;
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
	return is_ready() ? COUNTED(size, next.memalign(alignment, size)) : NULL;
}

EXPORTED int posix_memalign(void **result, size_t alignment, size_t size)
{
	int failure = ENOMEM;
	if (is_ready())
		COUNTED(size, (failure = next.posix_memalign(result, alignment, size)) ? NULL : *result);
	return failure;
}

EXPORTED void *valloc(size_t size)
{
	return is_ready() ? COUNTED(size, next.valloc(size)) : NULL;
}

EXPORTED void *pvalloc(size_t size)
{
	return is_ready() && next.pvalloc ? COUNTED(size, next.pvalloc(size)) : NULL;
}

// C23 allows these to be a plain free. The next ones might not call ours.
EXPORTED void free_sized(void *block, size_t size);
void free_sized(void *block, size_t size)
{
	free(block);
}

EXPORTED void free_aligned_sized(void *block, size_t alignment, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size)
{
	free(block);
}

bool is_same_library(const void *first, const void *second)
{
	Dl_info first_info, second_info;
	return dladdr(first, &first_info) && dladdr(second, &second_info) &&
	       first_info.dli_fbase == second_info.dli_fbase;
}

__attribute__((constructor)) static void start(void)
{
	int saved_errno = errno;
	allocator_find();
	uint64_t left = sampling_suspend();
	if (preload_channel)
		jemalloc_hook();
	sampling_announce();
	sampling_resume(left);
	errno = saved_errno;
}
