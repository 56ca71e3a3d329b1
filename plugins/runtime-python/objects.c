#include "python.h"

#include "base/text.h"

enum {
	MAX_TEXT_LENGTH = 4096,
	MAX_BYTES_SIZE = 4 << 20,
	MAX_ATTRIBUTES = 256,
	// A string's state, from its kind on.
	TEXT_KIND_MASK = 7,
	TEXT_IS_COMPACT = 1 << 3,
	TEXT_IS_ASCII = 1 << 4,
	TYPE_DICT_OFFSET = 288, // before 3.11
	KEYS_ARE_GENERAL = 0,
};

uint64_t python_type_of(const struct python *python, uint64_t object)
{
	return target_word(python->process, object + python->at[OBJECT_SIZE] - 8);
}

uint64_t python_hash_offset(const struct python *python)
{
	return python->at[OBJECT_SIZE] + 8;
}

bool python_read_text(const struct python *python, uint64_t object, struct buffer *out)
{
	uint64_t body = python->at[OBJECT_SIZE];
	struct record header;
	if (!record_read_now(&header, python->process, object, EXTENT_AROUND(body - 8, body + 16)) ||
	    record_word(&header, body - 8) != python->text_type)
		return false;
	uint64_t length = record_word(&header, body);
	uint64_t state =
		record_word(&header, body + 16) >> (python->is_free_threaded && python->minor >= 14 ? 8 : 2);
	size_t width = state & TEXT_KIND_MASK;
	uint64_t start =
		body + (state & TEXT_IS_ASCII ? (python->minor >= 12 ? 24 : 32) : (python->minor >= 12 ? 40 : 56));
	SCOPED(buffer) characters = {0};
	if (!(state & TEXT_IS_COMPACT) || (width != 1 && width != 2 && width != 4) || length > MAX_TEXT_LENGTH ||
	    !target_bytes(python->process, object + start, length * width, UINT64_MAX, &characters))
		return false;
	for (size_t i = 0; i < length; i++)
		utf8_add(out, (uint32_t)field_of(buffer_span(&characters), i * width, width));
	return true;
}

bool python_read_bytes(const struct python *python, uint64_t object, struct buffer *out)
{
	uint64_t body = python->at[OBJECT_SIZE];
	struct record header;
	return record_read_now(&header, python->process, object, EXTENT_AROUND(body - 8, body)) &&
	       record_word(&header, body - 8) == python->bytes_type &&
	       target_bytes(python->process, object + body + 16, record_word(&header, body), MAX_BYTES_SIZE, out);
}

// A dict's keys, and its values if those are kept apart (Objects/dictobject.c).
struct attributes {
	uint64_t keys, values;
};

static uint64_t values_in(const struct python *python, uint64_t block)
{
	return block && python->minor >= 13 ? block + 8 : block;
}

static struct attributes attributes_of(const struct python *python, uint64_t object)
{
	const pc_runtime_process *process = python->process;
	uint64_t type = python_type_of(python, object), body = python->at[OBJECT_SIZE];
	uint64_t dict =
		target_word(process, python->minor < 11 ? object + target_word(process, type + TYPE_DICT_OFFSET)
	                                            : object - (python->is_free_threaded ? 8 : 24));
	if (dict && !(dict & 1))
		return (struct attributes){target_word(process, dict + body + 16),
		                           values_in(python, target_word(process, dict + body + 24))};
	// Until it needs a dict, an instance has only values, and its class has the keys.
	uint64_t values = python->minor == 11   ? target_word(process, object - 32)
	                  : python->minor == 12 ? dict + 1
	                                        : values_in(python, object + body);
	return (struct attributes){target_word(process, type + python->type_keys), values};
}

struct key_list {
	uint64_t first_key, stride, count; // each value follows its key
};

static struct key_list list_keys(const struct python *python, uint64_t keys)
{
	struct record header;
	record_read_now(&header, python->process, keys, EXTENT_AROUND(8, 32));
	if (python->minor < 11) {
		uint64_t slot_count = record_word(&header, 8);
		return (struct key_list){keys + 40 + slot_count * (slot_count <= 0xff ? 1 : 2) + 8, 24,
		                         record_word(&header, 32)};
	}
	uint64_t entries = keys + 32 + (UINT64_C(1) << record_number(&header, 9, 1) % 32);
	bool has_hashes = record_number(&header, 10, 1) == KEYS_ARE_GENERAL;
	return (struct key_list){entries + (has_hashes ? 8 : 0), has_hashes ? 24 : 16, record_word(&header, 24)};
}

uint64_t python_attribute(const struct python *python, uint64_t object, const char *name)
{
	struct attributes attributes = attributes_of(python, object);
	struct key_list list = list_keys(python, attributes.keys);
	for (uint64_t i = 0; i < MIN(list.count, MAX_ATTRIBUTES); i++) {
		uint64_t entry = list.first_key + i * list.stride;
		SCOPED(buffer) key = {0};
		if (python_read_text(python, target_word(python->process, entry), &key) && text_equal(key.data, name))
			return target_word(python->process, attributes.values ? attributes.values + i * 8 : entry + 8);
	}
	return 0;
}
