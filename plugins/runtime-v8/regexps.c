// The code of a regular expression does not point to its text. But its caller has the object on the stack.
#include "v8.h"

enum {
	REGEXP_DATA = 24,
	REGEXP_SOURCE = 32,
	DATA_WORDS = 10,
	WRAPPED_CODE = 8,
	STACK_WORDS = 128,
	MOST_SEARCHES = 32,
};

static bool is_regexp_of(const struct v8 *v8, uint64_t object, const struct code *code)
{
	uint64_t data =
		object_type(v8, object) == v8->layout.regexp_type ? object_field(v8, object, REGEXP_DATA) : 0;
	for (uint64_t i = 1; data && i < DATA_WORDS; i++) {
		uint64_t value = object_field(v8, data, i * WORD_SIZE);
		if (object_type(v8, value) == v8->layout.code_wrapper_type)
			value = object_field(v8, value, WRAPPED_CODE);
		if (value == code->object)
			return true;
	}
	return false;
}

static const char *search_for_name(const struct v8 *v8, struct code *code, uint64_t sp)
{
	for (uint64_t i = 0; i < STACK_WORDS; i++) {
		uint64_t object = sampled_word(v8->process, sp + i * WORD_SIZE);
		if (!is_regexp_of(v8, object, code))
			continue;
		SCOPED(buffer) name = {0};
		buffer_add_text(&name, "RegExp:");
		if (string_read(v8, object_field(v8, object, REGEXP_SOURCE), &name))
			return fact_keep_text(&code->fact, buffer_text(&name));
	}
	return NULL;
}

const pc_location *regexp_location(struct v8 *v8, struct code *code, uint64_t caller_sp)
{
	if (!code->name && code->search_count < MOST_SEARCHES) {
		code->search_count++;
		code->name = search_for_name(v8, code, caller_sp);
	}
	pc_symbol symbol = {code->name ? code->name : "[regular expression]"};
	uint64_t key = hash_text(0, symbol.name);
	const pc_location *location = location_cache_find(&v8->locations, key);
	return location ? location
	                : location_cache_add_script(&v8->locations, key, PC_LANGUAGE_JAVASCRIPT, &symbol);
}
