// A lock-free ring of records of any size, for one producer and one consumer. Each side works on its
// own copy of the positions and shares them in batches, so the two rarely touch the same cache line.
#pragma once

#include "base/common.h"
#include <stdatomic.h>

// Positions count bytes from the start, and never wrap.
struct ring {
	uint8_t *bytes;
	size_t capacity;
	uint64_t origin; // a position that is at the first byte. Moves only while the ring is empty.
	char apart_from_producer[CACHE_LINE];
	uint64_t written;
	_Atomic uint64_t published;
	char apart_from_consumer[CACHE_LINE];
	uint64_t read, known_published;
	char apart_from_both[CACHE_LINE];
	_Atomic uint64_t released;
};

// `capacity` is a power of two.
void ring_init(struct ring *ring, size_t capacity);
void ring_deinit(struct ring *ring);
// The largest record that an empty ring always takes.
size_t ring_largest_record(const struct ring *ring);
// How much is published and not yet released. For either side.
size_t ring_backlog(const struct ring *ring);

// For the producer. Room for a record, aligned to 8, or NULL when the ring is full. The consumer
// sees it, as it has been filled in by then, after the next ring_publish.
void *ring_reserve(struct ring *ring, size_t size);
void ring_publish(struct ring *ring);
size_t ring_unpublished(const struct ring *ring);

// For the consumer. Refresh, then peek and pop what had been published by then, then release its room.
void ring_refresh(struct ring *ring);
void *ring_peek(struct ring *ring);
void ring_pop(struct ring *ring);
void ring_release(struct ring *ring);
