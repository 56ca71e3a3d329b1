#include "base/hash.h"

enum {
	FIRST_CAPACITY = 16
};

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
	const uint8_t *at = bytes;
	uint64_t word;
	for (hash += size; size >= sizeof word; at += sizeof word, size -= sizeof word) {
		memcpy(&word, at, sizeof word);
		hash = hash_mix(hash, word);
	}
	word = 0;
	copy_bytes(&word, at, size);
	return hash_mix(hash, word);
}

uint64_t hash_text(uint64_t hash, const char *text)
{
	return hash_bytes(hash, text, text ? strlen(text) : 0);
}

static void row_index_place(struct row_index *index, struct row_slot slot)
{
	size_t mask = index->capacity - 1, at = slot.hash & mask;
	while (index->slots[at].row_plus_one)
		at = (at + 1) & mask;
	index->slots[at] = slot;
}

void row_index_add(struct row_index *index, uint64_t hash, uint32_t row)
{
	if (row == NO_ROW)
		mem_exhausted();
	if (index->count >= index->capacity / 2) {
		struct row_index old = *index;
		index->capacity = MAX(old.capacity * 2, FIRST_CAPACITY);
		index->slots = NEW_ARRAY(struct row_slot, index->capacity);
		for (size_t i = 0; i < old.capacity; i++)
			if (old.slots[i].row_plus_one)
				row_index_place(index, old.slots[i]);
		free(old.slots);
	}
	row_index_place(index, (struct row_slot){(uint32_t)hash, row + 1});
	index->count++;
}

void row_index_deinit(struct row_index *index)
{
	free(index->slots);
	*index = (struct row_index){0};
}

static size_t map_home(const struct map *map, uint64_t key)
{
	return hash_mix(0, key) & (map->capacity - 1);
}

// The slot that holds `key`, or the free one where it belongs.
static struct map_slot *map_probe(const struct map *map, uint64_t key)
{
	size_t at = map_home(map, key);
	while (map->slots[at].used && map->slots[at].key != key)
		at = (at + 1) & (map->capacity - 1);
	return &map->slots[at];
}

struct map_slot *map_find(const struct map *map, uint64_t key)
{
	if (!map->count)
		return NULL;
	struct map_slot *slot = map_probe(map, key);
	return slot->used ? slot : NULL;
}

struct map_slot *map_insert(struct map *map, uint64_t key)
{
	if (map->count >= map->capacity / 2) {
		struct map old = *map;
		map->capacity = MAX(old.capacity * 2, FIRST_CAPACITY);
		map->slots = NEW_ARRAY(struct map_slot, map->capacity);
		for (size_t i = 0; i < old.capacity; i++)
			if (old.slots[i].used)
				*map_probe(map, old.slots[i].key) = old.slots[i];
		free(old.slots);
	}
	struct map_slot *slot = map_probe(map, key);
	if (!slot->used) {
		*slot = (struct map_slot){.key = key, .used = true};
		map->count++;
	}
	return slot;
}

void map_remove(struct map *map, uint64_t key)
{
	struct map_slot *slot = map_find(map, key);
	if (!slot)
		return;
	// Later keys that probed past the hole move back into it, so that no tombstones build up.
	size_t mask = map->capacity - 1, hole = (size_t)(slot - map->slots);
	for (size_t at = (hole + 1) & mask; map->slots[at].used; at = (at + 1) & mask) {
		if (((at - map_home(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole].used = false;
	map->count--;
}

void map_deinit(struct map *map)
{
	free(map->slots);
	*map = (struct map){0};
}

uint32_t text_table_add(struct text_table *table, const char *text)
{
	return text_table_add_n(table, text, strlen(text));
}

uint32_t text_table_add_n(struct text_table *table, const char *text, size_t length)
{
	length = strnlen(text, length);
	uint64_t hash = hash_bytes(0, text, length);
	struct row_search search = row_index_search(&table->index, hash);
	uint32_t row;
	while (row_index_next(&table->index, &search, &row))
		if (strncmp(table->texts.items[row], text, length) == 0 && !table->texts.items[row][length])
			return row;
	row = (uint32_t)table->texts.count;
	vec_push(&table->texts, arena_text_n(&table->arena, text, length));
	row_index_add(&table->index, hash, row);
	return row;
}

const char *text_table_intern(struct text_table *table, const char *text)
{
	if (!text)
		return NULL;
	uint32_t row = text_table_add(table, text);
	return table->texts.items[row];
}

void text_table_deinit(struct text_table *table)
{
	vec_deinit(&table->texts);
	row_index_deinit(&table->index);
	arena_deinit(&table->arena);
}
