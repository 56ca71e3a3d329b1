// How a chunk's values are encoded.
#include "chunk.h"

enum {
	MAX_TYPE_DEPTH = 16,
	MAX_TEXT_SIZE = 65535, // as for a name in a class file; longer texts are cut
};

enum text_encoding {
	TEXT_NULL,
	TEXT_EMPTY,
	TEXT_CONSTANT,
	TEXT_UTF8,
	TEXT_CHARS,
	TEXT_LATIN1
};

struct cursor jfr_cursor(const struct jfr_chunk *chunk, uint64_t offset)
{
	struct cursor cursor = cursor_at(chunk->bytes, offset);
	cursor.big_endian = true;
	return cursor;
}

// Unlike in LEB128, a ninth byte is the last and has eight bits.
uint64_t jfr_read_integer(const struct jfr_chunk *chunk, struct cursor *cursor, size_t size)
{
	if (size == 1 || !chunk->header.has_varints)
		return cursor_uint(cursor, size);
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 56; shift += 7) {
		uint8_t byte = cursor_u8(cursor);
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	return value | (uint64_t)cursor_u8(cursor) << 56;
}

static bool take_step(struct jfr_chunk *chunk, struct cursor *cursor)
{
	if (chunk->steps_left)
		chunk->steps_left--;
	else
		cursor_fail(cursor);
	return !cursor->failed;
}

// With `out` NULL the text is only passed.
static void decode_text(struct jfr_chunk *chunk, struct cursor *cursor, struct buffer *out)
{
	uint8_t encoding = cursor_u8(cursor);
	if (encoding == TEXT_CONSTANT)
		jfr_read_integer(chunk, cursor, 8);
	if (encoding <= TEXT_CONSTANT)
		return;
	if (encoding > TEXT_LATIN1)
		cursor_fail(cursor);
	uint64_t length = jfr_read_integer(chunk, cursor, 4);
	if (encoding == TEXT_CHARS) {
		buffer_cut(&chunk->units, 0);
		for (; length && take_step(chunk, cursor); length--) {
			uint16_t unit = (uint16_t)jfr_read_integer(chunk, cursor, 2);
			buffer_add(&chunk->units, &unit, out && chunk->units.size < MAX_TEXT_SIZE ? sizeof unit : 0);
		}
		if (out)
			text_add_utf16(out, buffer_span(&chunk->units), false);
		return;
	}
	struct span bytes = cursor_span(cursor, length);
	bytes.size = out && bytes.data ? MIN(bytes.size, MAX_TEXT_SIZE) : 0;
	for (size_t i = 0; encoding == TEXT_LATIN1 && i < bytes.size; i++)
		utf8_add(out, bytes.data[i]);
	if (encoding == TEXT_UTF8 && out)
		buffer_add(out, bytes.data, bytes.size);
}

const char *jfr_read_text(struct jfr_chunk *chunk, struct cursor *cursor)
{
	buffer_cut(&chunk->scratch, 0);
	decode_text(chunk, cursor, &chunk->scratch);
	return text_table_intern(&chunk->texts, buffer_text(&chunk->scratch));
}

static struct jfr_value find_constant(const struct jfr_type *type, uint64_t key)
{
	const struct map_slot *slot = type ? map_find(&type->constants, key) : NULL;
	return slot ? (struct jfr_value){type, (size_t)slot->number} : (struct jfr_value){0};
}

static void skip_item(struct jfr_chunk *chunk, struct cursor *cursor, const struct jfr_field *field,
                      unsigned depth)
{
	if (field->is_constant)
		jfr_read_integer(chunk, cursor, 8);
	else
		jfr_skip(chunk, cursor, map_pointer(&chunk->types, field->type_id), depth + 1);
}

static void skip_field(struct jfr_chunk *chunk, struct cursor *cursor, const struct jfr_field *field,
                       unsigned depth)
{
	uint64_t count = field->is_array ? jfr_read_integer(chunk, cursor, 4) : 1;
	for (; take_step(chunk, cursor) && count; count--)
		skip_item(chunk, cursor, field, depth);
}

void jfr_skip(struct jfr_chunk *chunk, struct cursor *cursor, const struct jfr_type *type, unsigned depth)
{
	if (!type || depth > MAX_TYPE_DEPTH || !take_step(chunk, cursor))
		cursor_fail(cursor);
	else if (type->is_text)
		decode_text(chunk, cursor, NULL);
	else if (type->is_integer)
		jfr_read_integer(chunk, cursor, type->size);
	else if (type->size)
		cursor_skip(cursor, type->size);
	else
		for (size_t i = 0; i < type->fields.count && !cursor->failed; i++)
			skip_field(chunk, cursor, &type->fields.items[i], depth);
}

struct jfr_array jfr_array(struct jfr_chunk *chunk, struct jfr_value value, const char *name)
{
	struct cursor cursor = jfr_cursor(chunk, value.offset);
	for (size_t i = 0; value.type && i < value.type->fields.count && !cursor.failed; i++) {
		const struct jfr_field *field = &value.type->fields.items[i];
		if (text_equal(field->name, name)) {
			uint64_t count = field->is_array ? jfr_read_integer(chunk, &cursor, 4) : 1;
			return (struct jfr_array){field, cursor, count};
		}
		skip_field(chunk, &cursor, field, 0);
	}
	chunk->is_damaged |= cursor.failed;
	return (struct jfr_array){0};
}

bool jfr_next_item(struct jfr_chunk *chunk, struct jfr_array *array, struct jfr_value *item)
{
	if (!array->count)
		return false;
	array->count--;
	*item = (struct jfr_value){map_pointer(&chunk->types, array->field->type_id), array->cursor.offset};
	if (array->field->is_constant)
		*item = find_constant(item->type, jfr_read_integer(chunk, &array->cursor, 8));
	else
		skip_item(chunk, &array->cursor, array->field, 0);
	chunk->is_damaged |= array->cursor.failed;
	return !array->cursor.failed;
}

struct jfr_value jfr_get(struct jfr_chunk *chunk, struct jfr_value value, const char *field)
{
	struct jfr_array array = jfr_array(chunk, value, field);
	return jfr_next_item(chunk, &array, &value) ? value : (struct jfr_value){0};
}

uint64_t jfr_number(struct jfr_chunk *chunk, struct jfr_value value, const char *field)
{
	value = jfr_get(chunk, value, field);
	struct cursor cursor = jfr_cursor(chunk, value.offset);
	return value.type && value.type->is_integer ? jfr_read_integer(chunk, &cursor, value.type->size) : 0;
}

const char *jfr_text(struct jfr_chunk *chunk, struct jfr_value value, const char *field)
{
	value = jfr_get(chunk, value, field);
	if (value.type && value.type->fields.count == 1)
		value = jfr_get(chunk, value, value.type->fields.items[0].name);
	if (!value.type || !value.type->is_text)
		return "";
	struct cursor cursor = jfr_cursor(chunk, value.offset), start = cursor;
	if (cursor_u8(&cursor) == TEXT_CONSTANT) {
		value = find_constant(value.type, jfr_read_integer(chunk, &cursor, 8));
		start = jfr_cursor(chunk, value.offset);
	}
	if (!value.type)
		return "";
	struct map_slot *known = map_insert(&chunk->text_at, value.offset);
	if (!known->pointer)
		known->pointer = (void *)jfr_read_text(chunk, &start);
	return known->pointer;
}
