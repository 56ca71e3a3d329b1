// Hash tables. All start as {0}. Rows live in the caller's own arrays and are named by 32-bit indices.
#pragma once

#include "base/vec.h"

#define NO_ROW UINT32_MAX

static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
	hash = (hash ^ (hash >> 32)) * UINT64_C(0xd6e8feb86659fd93);
	return hash ^ (hash >> 32);
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);
// Takes NULL too.
uint64_t hash_text(uint64_t hash, const char *text);

// Finds rows by hash. The caller compares the rows themselves, as a hash proves nothing:
//     struct row_search search = row_index_search(&index, hash);
//     for (uint32_t row; row_index_next(&index, &search, &row);)
//         if (equal(rows[row], key))
//             return row;
//     row_index_add(&index, hash, new_row);
struct row_index {
	struct row_slot {
		uint32_t hash, row_plus_one;
	} * slots;
	size_t count, capacity;
};

struct row_search {
	uint32_t hash;
	size_t slot;
};

static inline struct row_search row_index_search(const struct row_index *index, uint64_t hash)
{
	return (struct row_search){(uint32_t)hash, (uint32_t)hash & (index->capacity - 1)};
}

static inline bool row_index_next(const struct row_index *index, struct row_search *search, uint32_t *row)
{
	while (index->capacity && index->slots[search->slot].row_plus_one) {
		struct row_slot slot = index->slots[search->slot];
		search->slot = (search->slot + 1) & (index->capacity - 1);
		if (slot.hash == search->hash) {
			*row = slot.row_plus_one - 1;
			return true;
		}
	}
	return false;
}

void row_index_add(struct row_index *index, uint64_t hash, uint32_t row);
void row_index_deinit(struct row_index *index);

// From any 64-bit key to a number or a pointer.
struct map {
	struct map_slot {
		uint64_t key;
		union {
			uint64_t number;
			void *pointer;
		};
		bool used;
	} * slots;
	size_t count, capacity;
};

// NULL when the key is absent. A slot lasts until the next insertion or removal.
struct map_slot *map_find(const struct map *map, uint64_t key);
// The key's slot, which holds zero if it is new.
struct map_slot *map_insert(struct map *map, uint64_t key);
void map_remove(struct map *map, uint64_t key);
void map_deinit(struct map *map);

static inline void *map_pointer(const struct map *map, uint64_t key)
{
	struct map_slot *slot = map_find(map, key);
	return slot ? slot->pointer : NULL;
}

// The used slot after `slot`, or with NULL the first.
static inline struct map_slot *map_next(const struct map *map, const struct map_slot *slot)
{
	for (size_t i = slot ? (size_t)(slot - map->slots) + 1 : 0; i < map->capacity; i++)
		if (map->slots[i].used)
			return &map->slots[i];
	return NULL;
}

// `map_each (slot, &map)` visits each entry, in no order. Nothing may be inserted or removed meanwhile.
// NOLINTBEGIN(bugprone-macro-parentheses): `slot` is a name being declared
#define map_each(slot, map) \
	for (struct map_slot *slot = map_next(map, NULL); slot; slot = map_next(map, slot))
// NOLINTEND(bugprone-macro-parentheses)

// Numbers distinct texts from 0, and keeps a copy of each that never moves.
struct text_table {
	VEC(const char *) texts;
	struct row_index index;
	struct arena arena;
};

uint32_t text_table_add(struct text_table *table, const char *text);
// `text` need not end in a NUL, and is cut at one.
uint32_t text_table_add_n(struct text_table *table, const char *text, size_t length);
// The table's copy, so that equal texts have equal pointers. NULL gives NULL.
const char *text_table_intern(struct text_table *table, const char *text);
void text_table_deinit(struct text_table *table);
