// How much of the kernel's memory the buffers take. Each CPU has its own, so on a large machine they shrink.
#pragma once

#include "base/common.h"

struct stack_buffers {
	size_t ring_size;   // for each CPU
	size_t stack_limit; // the most that one sample copies
};

// For BPF's copies of stacks. `total_limit` is exceeded only where it would leave a ring too small to use.
struct stack_buffers stack_buffers_plan(size_t cpu_count, uint64_t stack_limit, uint64_t total_limit);

// For one of perf's rings: a power of two. `is_bursty` says that records come faster than the rate at times.
size_t sample_ring_size(size_t cpu_count, uint64_t rate_hz, size_t sample_size, bool is_bursty);
