#include "other_stacks.h"

enum {
	MARGIN = 16 << 10,
	MAX_RANGE_SIZE = 256 << 10,
};

bool other_stacks_cover(struct other_stacks *others, uint64_t abs_addr)
{
	uint64_t page = abs_addr - abs_addr % COPY_PAGE_SIZE;
	struct other_stack *ranges = others->ranges;
	for (size_t i = 0; i < COPY_OTHER_STACKS; i++)
		if (abs_addr >= ranges[i].start && abs_addr < ranges[i].end)
			return false;
	// A stack that has outgrown its range is likely to grow on, so the margin grows with it.
	for (struct other_stack *range = ranges; range < ranges + COPY_OTHER_STACKS; range++) {
		uint64_t start = MIN(range->start, page), end = MAX(range->end, page + COPY_PAGE_SIZE);
		if (!range->end || end - start > MAX_RANGE_SIZE)
			continue;
		uint64_t margin = MIN(range->end - range->start, MAX_RANGE_SIZE - (end - start));
		bool is_below = page < range->start;
		*range =
			(struct other_stack){start - (is_below ? MIN(margin, start) : 0), end + (is_below ? 0 : margin)};
		return true;
	}
	memmove(ranges + 1, ranges, sizeof *others - sizeof *ranges);
	ranges[0] = (struct other_stack){page - MIN(page, MARGIN), page + MARGIN};
	return true;
}
