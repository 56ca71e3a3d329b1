// Chooses the allocations to report, and remembers them until they are freed. What every call of the
// allocator pays for is inline here.
#pragma once

#include "preload/preload.h"

enum {
	FILTER_BITS = 16
};

// How many more bytes this thread may allocate before its next sample.
extern THREAD_LOCAL uint64_t bytes_to_sample;
// How often it has called sampling_take.
extern THREAD_LOCAL uint64_t take_count;
// By hash: not zero if a sampled block may have such an address.
extern _Atomic uint8_t sampled_filter[1 << FILTER_BITS];

// Counts an allocation, unless it is due for sampling_take.
static inline bool sampling_passes(size_t size)
{
	uint64_t left = bytes_to_sample;
	if (__builtin_expect(size >= left, 0))
		return false;
	bytes_to_sample = left - size;
	return true;
}

// What the thread allocates between these two is not counted, such as a calloc's own call of malloc.
static inline uint64_t sampling_suspend(void)
{
	uint64_t left = bytes_to_sample;
	bytes_to_sample = UINT64_MAX;
	return left;
}

static inline void sampling_resume(uint64_t left)
{
	bytes_to_sample = left;
}

// Once the allocator has returned `block`, which may be NULL. Returns it.
void *sampling_take(void *block, size_t size);

static inline void *sampling_count(void *block, size_t size)
{
	return sampling_passes(size) ? block : sampling_take(block, size);
}

static inline uint32_t address_hash(const void *block)
{
	return (uint32_t)((uint64_t)block * UINT64_C(0x9e3779b97f4a7c15) >> (64 - FILTER_BITS));
}

static inline bool may_be_sampled(const void *block)
{
	return __builtin_expect(atomic_load_explicit(&sampled_filter[address_hash(block)], memory_order_relaxed),
	                        0);
}

// Before the allocator gets the block back, as another thread may then be given the same address.
void sampling_free(void *block);

// For realloc, which frees only if it succeeds. The first returns 0 for a block that was not sampled.
uint64_t sampling_begin_free(void *block);
void sampling_end_free(void *block, uint64_t serial, bool was_freed);

// Once, as soon as the next allocator is known.
void sampling_start(void);
// In the library's constructor.
void sampling_announce(void);
