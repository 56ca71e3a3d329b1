#include "dwarf/range_index.h"

void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t row)
{
	if (start < end)
		vec_push(&index->ranges, (struct range){start, 0, (uint32_t)MIN(end - start, UINT32_MAX), row});
}

// One stable pass of a radix sort, which is several times as fast as qsort on a large symbol table.
static void sort_by_byte(const struct range *from, struct range *to, size_t count, unsigned shift)
{
	size_t places[UINT8_MAX + 2] = {0};
	for (size_t i = 0; i < count; i++)
		places[(from[i].start >> shift & 0xff) + 1]++;
	for (size_t byte = 1; byte <= UINT8_MAX; byte++)
		places[byte] += places[byte - 1];
	for (size_t i = 0; i < count; i++)
		to[places[from[i].start >> shift & 0xff]++] = from[i];
}

void range_index_sort(struct range_index *index)
{
	size_t count = index->ranges.count;
	if (!count)
		return;
	// Searches run backwards, so among equal starts the first one added must come last.
	struct range *spare = index->ranges.items, *sorted = mem_resize(NULL, count, sizeof *sorted);
	uint64_t differing_bits = 0;
	for (size_t i = 0; i < count; i++) {
		sorted[count - 1 - i] = spare[i];
		differing_bits |= spare[i].start ^ spare[0].start;
	}
	for (unsigned shift = 0; shift < 64; shift += 8) {
		if (differing_bits >> shift & 0xff) {
			struct range *from = sorted;
			sorted = spare;
			spare = from;
			sort_by_byte(from, sorted, count, shift);
		}
	}
	free(spare);
	index->ranges.items = sorted;
	index->ranges.capacity = count;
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
