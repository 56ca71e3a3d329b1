// Typed growing arrays: `VEC(struct row) rows = {0};`. The macros take a pointer to the vector and
// may evaluate it more than once. Growing moves the items.
#pragma once

#include "base/mem.h"

#define VEC(type) \
	struct { \
		type *items; \
		size_t count, capacity; \
	}

ALLOCATES static inline void *vec_grown(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	if (items && needed <= *capacity)
		return items;
	*capacity = MAX(needed, MAX(*capacity * 2, 4));
	return mem_resize(items, *capacity, item_size);
}

ALLOCATES static inline void *vec_resized(void *items, size_t *count, size_t *capacity, size_t wanted,
                                          size_t item_size)
{
	uint8_t *bytes = vec_grown(items, capacity, wanted, item_size);
	if (wanted > *count)
		memset(bytes + *count * item_size, 0, (wanted - *count) * item_size);
	*count = wanted;
	return bytes;
}

#define VEC_ITEM(vec) __typeof__(*(vec)->items)

#define vec_reserve(vec, needed) \
	((void)((vec)->items = vec_grown((vec)->items, &(vec)->capacity, needed, sizeof(VEC_ITEM(vec)))))
// New items are zeroed.
#define vec_resize(vec, wanted) \
	((void)((vec)->items = \
	            vec_resized((vec)->items, &(vec)->count, &(vec)->capacity, wanted, sizeof(VEC_ITEM(vec)))))
// The item is evaluated before the vector changes: `vec_push(&rows, (struct row){1, 2});`
#define vec_push(vec, ...) \
	do { \
		VEC_ITEM(vec) pushed_item = __VA_ARGS__; \
		vec_reserve(vec, (vec)->count + 1); \
		(vec)->items[(vec)->count++] = pushed_item; \
	} while (0)
#define vec_last(vec) (&(vec)->items[(vec)->count - 1])
#define vec_sort(vec, compare) \
	((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof(VEC_ITEM(vec)), compare) : (void)0)
#define vec_deinit(vec) ((void)(free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0))
// `vec_each (row, &rows)` makes `row` point to each item in turn.
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name being declared
#define vec_each(item, vec) \
	for (VEC_ITEM(vec) *item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)
