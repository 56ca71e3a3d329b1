#include "ruby.h"

enum {
	BODY_SIZE = 4, // in words
	BODY_CODE = 8,
	BODY_PATH = 64,
	BODY_LABEL = 80,
	BODY_FIRST_LINE = 88,
	LINES_ENTRIES = 0,
	LINES_COUNT = 16,
	LINES_INDEX = 24,
	LINE_ENTRY_SIZE = 12,
	METHOD_ID = 24,
	METHOD_OWNER = 32,
};

// The index of lines is a bit for each word of code, with counts to speed up the sum (iseq.c).
enum {
	DIRECT_POSITIONS = 54, // these have their sums outright, nine to a word
	FIRST_BLOCK = 48,
	BLOCK_SIZE = 80,
	BLOCK_POSITIONS = 512,
};

// How many entries of the table of lines start at `position` or before it.
static uint64_t rank_of(const pc_runtime_process *process, uint64_t index, uint64_t position)
{
	if (position < DIRECT_POSITIONS)
		return target_word(process, index + position / 9 * 8) >> position % 9 * 7 & 0x7f;
	position -= DIRECT_POSITIONS;
	struct record block;
	record_read_now(&block, process, index + FIRST_BLOCK + position / BLOCK_POSITIONS * BLOCK_SIZE,
	                (struct extent){0, BLOCK_SIZE});
	uint64_t word = position % BLOCK_POSITIONS / 64;
	uint64_t in_earlier_words = word ? record_word(&block, 8) >> (word - 1) * 9 & 0x1ff : 0;
	return record_number(&block, 0, sizeof(uint32_t)) + in_earlier_words +
	       (uint64_t)__builtin_popcountll(record_word(&block, 16 + word * 8) << (63 - position % 64));
}

static uint32_t line_at(const struct ruby *ruby, uint64_t address, const struct record *body, uint64_t pc)
{
	const pc_runtime_process *process = ruby->process;
	uint64_t position = (pc - record_word(body, BODY_CODE)) / 8;
	struct record lines;
	if (position > record_number(body, BODY_SIZE, sizeof(uint32_t)) ||
	    !record_read_now(&lines, process, address + ruby->layout->body_lines, EXTENT_AROUND(0, LINES_INDEX)))
		return 0;
	// The pc is already past the instruction that runs.
	uint64_t count = record_number(&lines, LINES_COUNT, sizeof(uint32_t));
	uint64_t rank =
		count == 1 ? 1 : rank_of(process, record_word(&lines, LINES_INDEX), position - (position > 0));
	if (!rank || rank > count)
		return 0;
	uint64_t line =
		target_number(process, record_word(&lines, LINES_ENTRIES) + (rank - 1) * LINE_ENTRY_SIZE, 4);
	return line <= INT32_MAX && record_is_current(body, process, address) ? (uint32_t)line : 0;
}

static bool read_function(const struct ruby *ruby, uint64_t sequence, uint64_t address,
                          const struct record *body, struct script_function *function)
{
	// Where a file's real path differs from the one that it was loaded by, there is an array of both.
	uint64_t path = record_word(body, BODY_PATH), real_path = ruby_array_item(ruby, path, 1);
	function->first_line =
		(uint32_t)record_number(body, BODY_FIRST_LINE, sizeof(uint32_t)) >> ruby->layout->is_oldest;
	return ruby_read_text(ruby, record_word(body, BODY_LABEL), &function->name) &&
	       (ruby_read_text(ruby, path, &function->file) || ruby_read_text(ruby, real_path, &function->file) ||
	        ruby_read_text(ruby, ruby_array_item(ruby, path, 0), &function->file)) &&
	       target_word(ruby->process, sequence + SEQUENCE_BODY) == address &&
	       record_is_current(body, ruby->process, address);
}

static const pc_location *unread(struct ruby *ruby)
{
	return location_cache_mark(&ruby->locations, PC_LANGUAGE_RUBY, "[unread Ruby frame]");
}

static bool read_method(const struct ruby *ruby, uint64_t method_entry, struct record *method)
{
	const struct extent extent = {0, METHOD_EXTENT};
	record_read_sampled(method, ruby->process, method_entry, extent);
	if ((record_word(method, 0) & INTERNAL_TYPE_MASK) == TYPE_MATCH_HOLDER)
		record_read_sampled(method, ruby->process, record_word(method, MATCH_HOLDER_METHOD), extent);
	return (record_word(method, 0) & INTERNAL_TYPE_MASK) == TYPE_METHOD_ENTRY;
}

const pc_location *ruby_locate_code(struct ruby *ruby, uint64_t sequence, uint64_t pc, uint64_t method_entry)
{
	uint64_t address = sampled_word(ruby->process, sequence + SEQUENCE_BODY);
	struct record body, method;
	if (!record_read_sampled(&body, ruby->process, address, (struct extent){0, BODY_EXTENT}))
		return unread(ruby);
	// One piece of code may be a method of several classes.
	uint64_t owner = read_method(ruby, method_entry, &method) ? record_word(&method, METHOD_OWNER) : 0;
	uint64_t function_key = hash_bytes(hash_mix(address, owner), body.bytes, BODY_EXTENT),
			 key = hash_mix(function_key, pc);
	const pc_location *location = location_cache_find(&ruby->locations, key);
	if (location)
		return location;
	const struct script_function *function = function_cache_find(&ruby->functions, function_key);
	if (!function) {
		SCOPED(script_function) read = {0};
		ruby_read_owner(ruby, owner, &read.name);
		if (!read_function(ruby, sequence, address, &body, &read))
			return unread(ruby);
		function = function_cache_add(&ruby->functions, function_key, &read);
	}
	pc_symbol symbol = {buffer_text(&function->name), NULL, function->file.data,
	                    line_at(ruby, address, &body, pc), function->first_line};
	return location_cache_add_script(&ruby->locations, key, PC_LANGUAGE_RUBY, &symbol);
}

const pc_location *ruby_locate_method(struct ruby *ruby, uint64_t method_entry)
{
	struct record method;
	if (!read_method(ruby, method_entry, &method))
		return unread(ruby);
	uint64_t id = record_word(&method, METHOD_ID), owner = record_word(&method, METHOD_OWNER);
	uint64_t key = hash_mix(hash_mix(0, id), owner);
	const pc_location *location = location_cache_find(&ruby->locations, key);
	if (location)
		return location;
	SCOPED(buffer) name = {0};
	ruby_read_owner(ruby, owner, &name);
	if (!ruby_read_id(ruby, id, &name))
		return unread(ruby);
	return location_cache_add_script(&ruby->locations, key, PC_LANGUAGE_RUBY,
	                                 &(pc_symbol){buffer_text(&name)});
}
