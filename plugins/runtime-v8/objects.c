// The objects of V8's heap. Each begins with a pointer to its map, which has its type.
#include "v8.h"

#include "base/text.h"

enum {
	MAP_TYPE = 12,
	LARGEST_ARRAY = 4 << 20,
	LONGEST_NAME = 1024,
	MOST_PIECES = 1 << 16,
	CHARACTERS_AT_ONCE = 1 << 16,
	STRING_LENGTH = 12,
	STRING_FIRST = 16,
	STRING_SECOND = 24,
};

// The bits of a string's type.
enum {
	STRING_FORM = 7,
	STRING_IS_NARROW = 8,
	STRING_HIDES_DATA = 16,
};

enum string_form {
	FORM_PLAIN = 0,
	FORM_JOINED = 1,
	FORM_EXTERNAL = 2,
	FORM_SLICE = 3,
	FORM_ALIAS = 5,
};

uint64_t object_field(const struct v8 *v8, uint64_t object, uint64_t offset)
{
	return is_object(object) ? target_word(v8->process, object - 1 + offset) : 0;
}

uint64_t array_item(const struct v8 *v8, uint64_t array, uint64_t index)
{
	return object_field(v8, array, ARRAY_ITEMS + index * WORD_SIZE);
}

uint32_t map_type(const struct v8 *v8, uint64_t map)
{
	uint16_t type;
	return is_object(map) && v8->process->read(v8->process, map - 1 + MAP_TYPE, &type, sizeof type) ? type
	                                                                                                : NO_TYPE;
}

uint32_t object_type(const struct v8 *v8, uint64_t object)
{
	return map_type(v8, object_field(v8, object, 0));
}

bool bytes_read(const struct v8 *v8, uint64_t array, struct buffer *out)
{
	uint32_t type = object_type(v8, array);
	if (type != v8->layout.bytes_type && type != v8->layout.trusted_bytes_type)
		return false;
	uint32_t length = (uint32_t)integer_of(object_field(v8, array, ARRAY_LENGTH));
	return !length || target_bytes(v8->process, array - 1 + ARRAY_ITEMS, length, LARGEST_ARRAY, out);
}

// Some characters of a string.
struct part {
	uint64_t string, start, count;
};

struct visit {
	const struct v8 *v8;
	string_piece_fn *call;
	void *context;
	VEC(struct part) waiting; // the last comes first
};

static uint32_t string_length(const struct v8 *v8, uint64_t string)
{
	return (uint32_t)object_field(v8, string, STRING_LENGTH);
}

static bool visit_characters(const struct visit *visit, uint64_t abs_addr, struct part part, size_t width)
{
	SCOPED(buffer) piece = {0};
	for (uint64_t done = 0; done < part.count; done += CHARACTERS_AT_ONCE) {
		uint64_t size = MIN(part.count - done, CHARACTERS_AT_ONCE) * width;
		buffer_cut(&piece, 0);
		if (!target_bytes(visit->v8->process, abs_addr + (part.start + done) * width, size, size, &piece))
			return false;
		visit->call(visit->context, buffer_span(&piece), width);
	}
	return true;
}

static void visit_later(struct visit *visit, struct part part)
{
	if (part.count)
		vec_push(&visit->waiting, part);
}

static void visit_halves(struct visit *visit, struct part part, uint64_t first, uint64_t second)
{
	uint64_t middle = string_length(visit->v8, first), skipped = MIN(part.start, middle);
	uint64_t in_first = MIN(middle - skipped, part.count);
	visit_later(visit, (struct part){second, part.start - skipped, part.count - in_first});
	visit_later(visit, (struct part){first, part.start, in_first});
}

static bool visit_part(struct visit *visit, struct part part)
{
	const struct v8 *v8 = visit->v8;
	uint32_t type = object_type(v8, part.string);
	size_t width = type & STRING_IS_NARROW ? 1 : 2;
	if (type >= FIRST_TYPE_AFTER_STRINGS || part.start + part.count > string_length(v8, part.string))
		return false;
	if ((type & STRING_FORM) == FORM_PLAIN)
		return visit_characters(visit, part.string - 1 + STRING_FIRST, part, width);
	uint64_t first = object_field(v8, part.string, STRING_FIRST);
	uint64_t second = object_field(v8, part.string, STRING_SECOND);
	switch (type & STRING_FORM) {
	case FORM_EXTERNAL:
		return !(type & STRING_HIDES_DATA) && visit_characters(visit, second, part, width);
	case FORM_JOINED:
		visit_halves(visit, part, first, second);
		return true;
	case FORM_SLICE:
		visit_later(visit, (struct part){first, part.start + (uint32_t)integer_of(second), part.count});
		return true;
	case FORM_ALIAS:
		visit_later(visit, (struct part){first, part.start, part.count});
		return true;
	default:
		return false;
	}
}

bool string_visit(const struct v8 *v8, uint64_t string, uint32_t most_characters, string_piece_fn *call,
                  void *context)
{
	struct visit visit = {v8, call, context};
	bool is_sound =
		visit_part(&visit, (struct part){string, 0, MIN(string_length(v8, string), most_characters)});
	for (unsigned i = 0; is_sound && visit.waiting.count; i++)
		is_sound = i < MOST_PIECES && visit_part(&visit, visit.waiting.items[--visit.waiting.count]);
	vec_deinit(&visit.waiting);
	return is_sound;
}

static void add_as_utf8(void *out, struct span piece, size_t width)
{
	// On a system that lacks the converter, an empty name would pass for an anonymous function's.
	if (width == 2 && piece.size && !text_add_utf16(out, piece, false))
		buffer_add_text(out, "[unread text]");
	for (size_t i = 0; width == 1 && i < piece.size; i++)
		utf8_add(out, piece.data[i]);
}

bool string_read(const struct v8 *v8, uint64_t string, struct buffer *out)
{
	return string_visit(v8, string, LONGEST_NAME, add_as_utf8, out);
}
