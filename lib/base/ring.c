#include "base/ring.h"

#include "base/mem.h"

// Leads each record. A record never wraps: one that would is put after a gap that fills the ring's end.
struct slot {
	uint32_t size; // with this header
	uint32_t is_gap;
};

void ring_init(struct ring *ring, size_t capacity)
{
	*ring = (struct ring){.bytes = mem_resize(NULL, 1, capacity), .capacity = capacity};
}

void ring_deinit(struct ring *ring)
{
	free(ring->bytes);
}

size_t ring_largest_record(const struct ring *ring)
{
	return ring->capacity / 2 - sizeof(struct slot);
}

size_t ring_backlog(const struct ring *ring)
{
	uint64_t released = atomic_load_explicit(&ring->released, memory_order_acquire);
	return (size_t)(atomic_load_explicit(&ring->published, memory_order_acquire) - released);
}

static struct slot *slot_at(const struct ring *ring, uint64_t position)
{
	return (struct slot *)(void *)(ring->bytes + ((position - ring->origin) & (ring->capacity - 1)));
}

void *ring_reserve(struct ring *ring, size_t size)
{
	uint64_t released = atomic_load_explicit(&ring->released, memory_order_acquire);
	// So that a ring whose consumer keeps up touches little of its memory.
	if (released == ring->written)
		ring->origin = released;
	size_t needed = sizeof(struct slot) + ALIGN_UP(size, 8);
	size_t to_end = ring->capacity - ((ring->written - ring->origin) & (ring->capacity - 1));
	size_t gap = needed > to_end ? to_end : 0;
	uint64_t end = ring->written + gap + needed;
	if (end - released > ring->capacity)
		return NULL;
	if (gap)
		*slot_at(ring, ring->written) = (struct slot){(uint32_t)gap, true};
	struct slot *slot = slot_at(ring, ring->written + gap);
	*slot = (struct slot){(uint32_t)needed, false};
	ring->written = end;
	return slot + 1;
}

void ring_publish(struct ring *ring)
{
	atomic_store_explicit(&ring->published, ring->written, memory_order_release);
}

size_t ring_unpublished(const struct ring *ring)
{
	return (size_t)(ring->written - atomic_load_explicit(&ring->published, memory_order_relaxed));
}

void ring_refresh(struct ring *ring)
{
	ring->known_published = atomic_load_explicit(&ring->published, memory_order_acquire);
}

void *ring_peek(struct ring *ring)
{
	if (ring->read == ring->known_published)
		return NULL;
	if (slot_at(ring, ring->read)->is_gap)
		ring_pop(ring);
	return slot_at(ring, ring->read) + 1;
}

void ring_pop(struct ring *ring)
{
	ring->read += slot_at(ring, ring->read)->size;
}

void ring_release(struct ring *ring)
{
	atomic_store_explicit(&ring->released, ring->read, memory_order_release);
}
