// C++'s operators. The standard library's call malloc and free, and are only passed through. But
// allocators such as jemalloc bring their own, which do not.
#include "allocator.h"

#include <dlfcn.h>

// Each with its name in the Itanium ABI. What a name has beyond the size or the block comes in the
// registers of two further arguments: a size, an alignment, or std::nothrow.
#define EACH_NEW(X) \
	X(_Znwm, 0) \
	X(_Znam, 0) \
	X(_ZnwmRKSt9nothrow_t, 0) \
	X(_ZnamRKSt9nothrow_t, 0) \
	X(_ZnwmSt11align_val_t, second) \
	X(_ZnamSt11align_val_t, second) \
	X(_ZnwmSt11align_val_tRKSt9nothrow_t, second) \
	X(_ZnamSt11align_val_tRKSt9nothrow_t, second)
#define EACH_DELETE(X) \
	X(_ZdlPv) \
	X(_ZdaPv) \
	X(_ZdlPvm) \
	X(_ZdaPvm) \
	X(_ZdlPvRKSt9nothrow_t) \
	X(_ZdaPvRKSt9nothrow_t) \
	X(_ZdlPvSt11align_val_t) \
	X(_ZdaPvSt11align_val_t) \
	X(_ZdlPvmSt11align_val_t) \
	X(_ZdaPvmSt11align_val_t) \
	X(_ZdlPvSt11align_val_tRKSt9nothrow_t) \
	X(_ZdaPvSt11align_val_tRKSt9nothrow_t)

typedef void *new_fn(size_t size, size_t second, size_t third);
typedef void delete_fn(void *block, size_t second, size_t third);

struct operator_entry {
	const char *name;
	void *next;
	bool is_allocators_own;
};

// A C program that loads C++ code later has no next operator. This does what the standard's would, and on
// failure leaves it to the caller's own library to run the handler or to throw.
static void *new_without_next(const char *name, const void *caller, size_t size, size_t alignment,
                              size_t second, size_t third)
{
	size_t wanted = MAX(size, 1);
	void *block = NULL;
	if (!alignment)
		block = malloc(wanted);
	else if (posix_memalign(&block, MAX(alignment, sizeof block), wanted))
		block = NULL;
	if (block)
		return block;
	new_fn *own = preload_find_next(name);
	Dl_info info;
	const char *homes[] = {dladdr(caller, &info) ? info.dli_fname : NULL, "libstdc++.so.6", "libc++.so.1"};
	for (size_t i = 0; !own && i < COUNT_OF(homes); i++) {
		void *library = homes[i] ? dlopen(homes[i], RTLD_LAZY | RTLD_NOLOAD) : NULL;
		own = library ? dlsym(library, name) : NULL;
		own = own && !is_same_library(own, new_without_next) ? own : NULL;
	}
	return own ? own(size, second, third) : NULL;
}

// Some of these call the malloc family after all, which then counts the block. Suspending that will not do
// here, as an exception would skip the resuming.
static void *counted_new(new_fn *next, size_t size, size_t second, size_t third)
{
	uint64_t left = bytes_to_sample, takes = take_count;
	void *block = next(size, second, third);
	return left == bytes_to_sample && takes == take_count ? sampling_count(block, size) : block;
}

#define DEFINE_NEW(symbol, alignment) \
	static struct operator_entry entry##symbol = {#symbol}; \
	EXPORTED new_fn symbol; \
	void *symbol(size_t size, size_t second, size_t third) \
	{ \
		if (__builtin_expect(!entry##symbol.next, 0) && (!allocator_find() || !entry##symbol.next)) \
			return new_without_next(#symbol, __builtin_return_address(0), size, alignment, second, third); \
		new_fn *next = entry##symbol.next; \
		if (entry##symbol.is_allocators_own) \
			return counted_new(next, size, second, third); \
		return next(size, second, third); \
	}

#define DEFINE_DELETE(symbol) \
	static struct operator_entry entry##symbol = {#symbol}; \
	EXPORTED delete_fn symbol; \
	void symbol(void *block, size_t second, size_t third) \
	{ \
		delete_fn *next = entry##symbol.next; \
		if (entry##symbol.is_allocators_own && may_be_sampled(block)) \
			sampling_free(block); \
		if (next) \
			next(block, second, third); \
		else \
			free(block); \
	}

EACH_NEW(DEFINE_NEW)
EACH_DELETE(DEFINE_DELETE)

#define LIST_NEW(symbol, alignment) &entry##symbol,
#define LIST_DELETE(symbol) &entry##symbol,

void operators_find(void)
{
	static struct operator_entry *const entries[] = {EACH_NEW(LIST_NEW) EACH_DELETE(LIST_DELETE)};
	void *plain_new = preload_find_next("_Znwm");
	if (!plain_new)
		return;
	// dladdr is slow in a large library, so only an allocator's operators are looked at one by one.
	void *next_malloc = preload_find_next("malloc");
	bool has_own = is_same_library(plain_new, next_malloc);
	for (size_t i = 0; i < COUNT_OF(entries); i++) {
		entries[i]->next = preload_find_next(entries[i]->name);
		entries[i]->is_allocators_own = has_own && is_same_library(entries[i]->next, next_malloc);
	}
}
