#include "ruby.h"

#include "base/text.h"

enum {
	TYPE_STRING = 5,
	TYPE_ARRAY = 7,
	STRING_IS_APART = 1 << 13,
	ARRAY_IS_EMBEDDED = 1 << 13,
	MAX_TEXT_LENGTH = 4096,

	// The table of symbols starts with their number. Its array holds arrays of pairs: a name and a symbol.
	SYMBOLS_ARRAY = 16,
	SYMBOLS_PER_ARRAY = 512,
	ID_SCOPE_BITS = 4,
	MIN_SYMBOL_COUNT = 256,
	MAX_SYMBOL_COUNT = 1 << 24,
	SEARCH_REACH = 256 << 10,
	SEARCH_BLOCK = 4096,
};

// Small numbers and nil are not addresses.
static bool read_object(const struct ruby *ruby, uint64_t object, unsigned type, struct record *record)
{
	return object % 8 == 0 && record_read_now(record, ruby->process, object, (struct extent){0, 40}) &&
	       (record_word(record, 0) & TYPE_MASK) == type;
}

bool ruby_read_text(const struct ruby *ruby, uint64_t object, struct buffer *out)
{
	struct record string;
	if (!read_object(ruby, object, TYPE_STRING, &string))
		return false;
	uint64_t flags = record_word(&string, 0), length = record_word(&string, 16);
	if (flags & STRING_IS_APART)
		return target_bytes(ruby->process, record_word(&string, 24), length, MAX_TEXT_LENGTH, out);
	if (ruby->layout->is_oldest)
		return target_bytes(ruby->process, object + 16, flags >> 14 & 0x1f, MAX_TEXT_LENGTH, out);
	return target_bytes(ruby->process, object + 24, length, MAX_TEXT_LENGTH, out);
}

uint64_t ruby_array_item(const struct ruby *ruby, uint64_t object, uint64_t index)
{
	struct record array;
	if (!read_object(ruby, object, TYPE_ARRAY, &array))
		return 0;
	uint64_t flags = record_word(&array, 0);
	bool is_embedded = flags & ARRAY_IS_EMBEDDED;
	uint64_t length =
		is_embedded ? flags >> 15 & (ruby->layout->is_oldest ? 3 : 0x7f) : record_word(&array, 16);
	uint64_t items = is_embedded ? object + 16 : record_word(&array, 32);
	return index < length ? target_word(ruby->process, items + index * 8) : 0;
}

static bool read_name(const struct ruby *ruby, uint64_t table, uint64_t serial, struct buffer *out)
{
	uint64_t pairs =
		ruby_array_item(ruby, target_word(ruby->process, table + SYMBOLS_ARRAY), serial / SYMBOLS_PER_ARRAY);
	return ruby_read_text(ruby, ruby_array_item(ruby, pairs, serial % SYMBOLS_PER_ARRAY * 2), out);
}

// An operator's serial number is its character.
static bool is_symbol_table(const struct ruby *ruby, uint64_t table)
{
	SCOPED(buffer) names = {0};
	return read_name(ruby, table, '+', &names) && read_name(ruby, table, '-', &names) &&
	       text_equal(names.data, "+-");
}

// A stripped file does not name it, but it lies among the interpreter's other variables. The search starts
// from one that programs which embed Ruby have no use for, since they would have their own copy.
static uint64_t find_symbol_table(const struct ruby *ruby)
{
	const pc_runtime_process *process = ruby->process;
	uint64_t named = process->find_symbol(process, "ruby_global_symbols", NULL);
	if (named)
		return named;
	uint64_t middle =
		process->find_symbol(process, "rb_eNoMatchingPatternError", NULL) / SEARCH_BLOCK * SEARCH_BLOCK;
	for (uint64_t block = middle - SEARCH_REACH; block < middle + SEARCH_REACH; block += SEARCH_BLOCK) {
		uint64_t words[SEARCH_BLOCK / 8];
		if (!process->read(process, block, words, sizeof words))
			continue;
		for (size_t i = 0; i < COUNT_OF(words); i++)
			if (words[i] >= MIN_SYMBOL_COUNT && words[i] < MAX_SYMBOL_COUNT &&
			    is_symbol_table(ruby, block + i * 8))
				return block + i * 8;
	}
	return 0;
}

bool ruby_read_id(struct ruby *ruby, uint64_t id, struct buffer *out)
{
	if (!ruby->has_sought_symbol_table)
		ruby->symbol_table = find_symbol_table(ruby);
	ruby->has_sought_symbol_table = true;
	return ruby->symbol_table && read_name(ruby, ruby->symbol_table,
	                                       id > ruby->layout->last_operator ? id >> ID_SCOPE_BITS : id, out);
}
