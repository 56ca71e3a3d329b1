// A chunk's header, its metadata event, and its chain of constant pools.
#include "chunk.h"

enum {
	METADATA_EVENT = 0,
	CONSTANTS_EVENT = 1,
	MAX_ELEMENT_DEPTH = 16,
	STEPS_PER_BYTE = 100,
};

bool jfr_header_read(struct span bytes, struct jfr_header *header)
{
	struct cursor cursor = cursor_at(bytes, sizeof JFR_MAGIC);
	cursor.big_endian = true;
	header->major_version = cursor_u16(&cursor);
	header->minor_version = cursor_u16(&cursor);
	uint64_t *numbers[] = {
		&header->size,        &header->constants_offset, &header->metadata_offset, &header->start_unix_ns,
		&header->duration_ns, &header->start_ticks,      &header->ticks_per_second};
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		*numbers[i] = cursor_u64(&cursor);
	header->has_varints = cursor_u32(&cursor) & 1;
	return !cursor.failed && memcmp(bytes.data, JFR_MAGIC, sizeof JFR_MAGIC) == 0;
}

void jfr_chunk_deinit(struct jfr_chunk *chunk)
{
	map_each (slot, &chunk->types) {
		struct jfr_type *type = slot->pointer;
		vec_deinit(&type->fields);
		map_deinit(&type->constants);
		free(type);
	}
	map_deinit(&chunk->types);
	map_deinit(&chunk->text_at);
	text_table_deinit(&chunk->texts);
	buffer_deinit(&chunk->scratch);
	buffer_deinit(&chunk->units);
}

// The metadata is a tree of elements with attributes, as in XML, whose texts are in one table.
struct metadata {
	struct jfr_chunk *chunk;
	struct cursor cursor;
	VEC(const char *) texts;
};

static uint64_t read_count(struct metadata *metadata)
{
	return jfr_read_integer(metadata->chunk, &metadata->cursor, 4);
}

static const char *read_listed_text(struct metadata *metadata)
{
	uint64_t index = read_count(metadata);
	if (index < metadata->texts.count)
		return metadata->texts.items[index];
	cursor_fail(&metadata->cursor);
	return "";
}

static struct jfr_type *add_type(struct jfr_chunk *chunk, uint64_t id, const char *name)
{
	static const struct jfr_type primitives[] = {
		{"boolean", 1, true}, {"byte", 1, true}, {"char", 2, true},
		{"short", 2, true},   {"int", 4, true},  {"long", 8, true},
		{"float", 4},         {"double", 8},     {"java.lang.String", .is_text = true}};
	struct map_slot *slot = map_insert(&chunk->types, id);
	if (slot->pointer)
		return NULL;
	struct jfr_type *type = slot->pointer = NEW(struct jfr_type);
	type->name = name;
	for (size_t i = 0; i < COUNT_OF(primitives); i++)
		if (text_equal(name, primitives[i].name))
			*type = primitives[i];
	return type;
}

static void read_element(struct metadata *metadata, struct jfr_type *owner, unsigned depth)
{
	if (depth > MAX_ELEMENT_DEPTH)
		cursor_fail(&metadata->cursor);
	const char *element = read_listed_text(metadata);
	struct jfr_field field = {""};
	uint64_t id = 0;
	for (uint64_t left = read_count(metadata); left && !metadata->cursor.failed; left--) {
		const char *key = read_listed_text(metadata), *value = read_listed_text(metadata);
		if (text_equal(key, "name"))
			field.name = value;
		else if (text_equal(key, "id"))
			text_to_number(value, 10, &id);
		else if (text_equal(key, "class"))
			text_to_number(value, 10, &field.type_id);
		field.is_array |= text_equal(key, "dimension") && !text_equal(value, "0");
		field.is_constant |= text_equal(key, "constantPool") && !text_equal(value, "false");
	}
	if (owner && text_equal(element, "field"))
		vec_push(&owner->fields, field);
	struct jfr_type *type = text_equal(element, "class") ? add_type(metadata->chunk, id, field.name) : NULL;
	for (uint64_t left = read_count(metadata); left && !metadata->cursor.failed; left--)
		read_element(metadata, type, depth + 1);
}

// The cursor stands after the event's size, type, start and duration.
static struct cursor open_event(const struct jfr_chunk *chunk, uint64_t offset, uint64_t type)
{
	struct cursor cursor = jfr_cursor(chunk, offset);
	jfr_read_integer(chunk, &cursor, 4);
	if (jfr_read_integer(chunk, &cursor, 8) != type)
		cursor_fail(&cursor);
	jfr_read_integer(chunk, &cursor, 8);
	jfr_read_integer(chunk, &cursor, 8);
	return cursor;
}

static bool read_metadata(struct jfr_chunk *chunk)
{
	struct metadata metadata = {chunk, open_event(chunk, chunk->header.metadata_offset, METADATA_EVENT)};
	jfr_read_integer(chunk, &metadata.cursor, 8); // its id
	for (uint64_t left = read_count(&metadata); left && !metadata.cursor.failed; left--)
		vec_push(&metadata.texts, jfr_read_text(chunk, &metadata.cursor));
	read_element(&metadata, NULL, 0);
	vec_deinit(&metadata.texts);
	return !metadata.cursor.failed;
}

static void index_pool(struct jfr_chunk *chunk, struct cursor *cursor)
{
	struct jfr_type *type = map_pointer(&chunk->types, jfr_read_integer(chunk, cursor, 8));
	if (!type) {
		cursor_fail(cursor);
		return;
	}
	for (uint64_t left = jfr_read_integer(chunk, cursor, 4); left && !cursor->failed; left--) {
		map_insert(&type->constants, jfr_read_integer(chunk, cursor, 8))->number = cursor->offset;
		jfr_skip(chunk, cursor, type, 0);
	}
}

// The header names the last event with constants, and each gives the distance to the one before.
static bool index_constants(struct jfr_chunk *chunk)
{
	for (uint64_t offset = chunk->header.constants_offset;;) {
		struct cursor cursor = open_event(chunk, offset, CONSTANTS_EVENT);
		uint64_t previous = offset + jfr_read_integer(chunk, &cursor, 8);
		cursor_u8(&cursor); // why it was written
		for (uint64_t left = jfr_read_integer(chunk, &cursor, 4); left && !cursor.failed; left--)
			index_pool(chunk, &cursor);
		if (cursor.failed || previous >= offset)
			return !cursor.failed && previous == offset;
		offset = previous;
	}
}

bool jfr_chunk_read(struct jfr_chunk *chunk)
{
	chunk->steps_left = STEPS_PER_BYTE * (uint64_t)chunk->bytes.size;
	return chunk->header.ticks_per_second && read_metadata(chunk) && index_constants(chunk);
}

bool jfr_next_event(struct jfr_chunk *chunk, size_t *offset, struct jfr_value *event)
{
	if (*offset >= chunk->bytes.size)
		return false;
	struct cursor cursor = jfr_cursor(chunk, *offset);
	uint64_t size = jfr_read_integer(chunk, &cursor, 4), type = jfr_read_integer(chunk, &cursor, 8);
	if (cursor.failed || size < cursor.offset - *offset || size > chunk->bytes.size - *offset) {
		chunk->is_damaged = true;
		return false;
	}
	*event =
		(struct jfr_value){type > CONSTANTS_EVENT ? map_pointer(&chunk->types, type) : NULL, cursor.offset};
	*offset += size;
	return true;
}
