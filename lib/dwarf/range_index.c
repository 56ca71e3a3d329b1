#include "dwarf/range_index.h"

void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t row)
{
	if (start < end)
		vec_push(&index->ranges, (struct range){start, 0, (uint32_t)MIN(end - start, UINT32_MAX), row});
}

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;
	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->row, a->row);
}

void range_index_sort(struct range_index *index)
{
	vec_sort(&index->ranges, compare_ranges);
	uint64_t reach = 0;
	vec_each (range, &index->ranges)
		range->reach = reach = MAX(reach, range->start + range->size);
}

void range_index_deinit(struct range_index *index)
{
	vec_deinit(&index->ranges);
}

struct range_search range_index_search(const struct range_index *index, uint64_t address)
{
	size_t after = 0;
	for (size_t end = index->ranges.count; after < end;) {
		size_t middle = after + (end - after) / 2;
		if (index->ranges.items[middle].start <= address)
			after = middle + 1;
		else
			end = middle;
	}
	return (struct range_search){address, after};
}

const struct range *range_index_next(const struct range_index *index, struct range_search *search)
{
	while (search->left && index->ranges.items[search->left - 1].reach > search->address) {
		const struct range *range = &index->ranges.items[--search->left];
		if (search->address - range->start < range->size)
			return range;
	}
	return NULL;
}
