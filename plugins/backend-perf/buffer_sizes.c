#include "buffer_sizes.h"

#include "stack_copy.h"

enum {
	FEW_CPUS = 8,
	USUAL_STACK_RING = 1 << 20,
	MIN_STACK_RING = 4 * COPY_RESERVE,
	USUAL_SAMPLE_RING = 512 << 10,
	MIN_SAMPLE_RING = 128 << 10,
	MAX_SAMPLE_RING = 8 << 20,
	MAX_TOTAL_OF_SAMPLE_RINGS = 256 << 20,
	RINGS_FILLED_PER_SECOND = 16,
};

struct stack_buffers stack_buffers_plan(size_t cpu_count, uint64_t stack_limit, uint64_t total_limit)
{
	stack_limit = ALIGN_UP(stack_limit, COPY_PAGE_SIZE);
	uint64_t wanted = MAX(stack_limit * (cpu_count <= FEW_CPUS ? 3 : 2), USUAL_STACK_RING);
	uint64_t allowed = MAX(total_limit / cpu_count / COPY_RESERVE * COPY_RESERVE, MIN_STACK_RING);
	uint64_t ring_size = MIN(wanted, allowed);
	return (struct stack_buffers){(size_t)ring_size, (size_t)MIN(stack_limit, ring_size / 2)};
}

size_t sample_ring_size(size_t cpu_count, uint64_t rate_hz, size_t sample_size, bool is_bursty)
{
	uint64_t wanted =
		MAX(rate_hz * sample_size / RINGS_FILLED_PER_SECOND, USUAL_SAMPLE_RING * (is_bursty ? 4 : 1));
	size_t size = MIN_SAMPLE_RING;
	while (size < MIN(wanted, MAX_SAMPLE_RING) && 2 * size <= MAX_TOTAL_OF_SAMPLE_RINGS / cpu_count)
		size *= 2;
	return size;
}
