// Finds the ranges that hold an address. They may nest and overlap. Starts as {0}.
#pragma once

#include "base/vec.h"

struct range {
	uint64_t start;
	uint64_t reach; // the greatest end of this range and those before it
	uint32_t size, row;
};

struct range_index {
	VEC(struct range) ranges;
};

struct range_search {
	uint64_t address;
	size_t left;
};

// Ignores an empty range. `row` is the caller's.
void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t row);
// Call it once, between adding and searching.
void range_index_sort(struct range_index *index);
void range_index_deinit(struct range_index *index);

struct range_search range_index_search(const struct range_index *index, uint64_t address);
// The latest start comes first, and among equals the first one added. NULL at the end.
const struct range *range_index_next(const struct range_index *index, struct range_search *search);

static inline const struct range *range_index_find(const struct range_index *index, uint64_t address)
{
	struct range_search search = range_index_search(index, address);
	return range_index_next(index, &search);
}
