// The names and lines of methods.
#include "jvm.h"

#include "base/text.h"

enum {
	LONGEST_TEXT = 4096,
	LARGEST_STRUCT = 512,
	LONGEST_LINE_TABLE = 1 << 18,
	FIRST_VERSION_WITHOUT_ZERO_BYTES = 20,
	LONG_LINE_ENTRY = 0xff,
};

// UNSIGNED5: up to five bytes, of which all but the last are 192 or more.
uint32_t packed_number(const struct jvm *jvm, struct cursor *cursor)
{
	uint32_t sum = 0, lowest = jvm->version >= FIRST_VERSION_WITHOUT_ZERO_BYTES;
	for (unsigned i = 0; i < 5; i++) {
		uint32_t byte = cursor_u8(cursor);
		sum += (byte - lowest) << 6 * i;
		if (byte < 192)
			break;
	}
	return sum;
}

static uint32_t packed_signed_number(const struct jvm *jvm, struct cursor *cursor)
{
	uint32_t number = packed_number(jvm, cursor);
	return number >> 1 ^ -(number & 1);
}

static bool symbol_text(const struct jvm *jvm, uint64_t symbol, struct buffer *out)
{
	uint64_t length = field_read(jvm->process, symbol, jvm->layout.symbol_length);
	return length &&
	       target_bytes(jvm->process, symbol + jvm->layout.symbol_text.offset, length, LONGEST_TEXT, out) &&
	       !memchr(out->data + out->size - length, 0, (size_t)length);
}

bool pool_text(const struct jvm *jvm, uint64_t pool, uint64_t index, struct buffer *out)
{
	uint64_t slot = pool + jvm->layout.pool.offset + index * WORD_SIZE;
	return index && symbol_text(jvm, target_word(jvm->process, slot) & ~UINT64_C(1), out);
}

// A class that the JVM made, as for a lambda, ends in an address or a hash that differs in every run.
static void drop_hidden_suffix(struct buffer *name)
{
	const char *text = buffer_text(name), *suffix = strstr(text, "+0x");
	const char *last_part = strrchr(text, '/');
	if (!suffix && last_part && last_part[1] >= '0' && last_part[1] <= '9')
		suffix = last_part;
	if (suffix)
		buffer_cut(name, (size_t)(suffix - text));
}

// "java/util/HashMap.java", as it lies under a source root.
static const char *read_file_name(const struct jvm *jvm, struct method *method, uint64_t pool, uint64_t class,
                                  const char *class_name)
{
	const struct layout *layout = &jvm->layout;
	uint64_t index = layout->pool_file.size ? field_read(jvm->process, pool, layout->pool_file)
	                                        : field_read(jvm->process, class, layout->class_file);
	const char *package_end = strrchr(class_name, '/');
	SCOPED(buffer) file = {0};
	if (package_end)
		buffer_add(&file, class_name, (size_t)(package_end + 1 - class_name));
	return pool_text(jvm, pool, index, &file) ? fact_keep_text(&method->fact, buffer_text(&file)) : NULL;
}

static bool read_names(const struct jvm *jvm, struct method *method, struct span body)
{
	const struct layout *layout = &jvm->layout;
	uint64_t pool = field_in(body, layout->body_pool),
			 class = field_read(jvm->process, pool, layout->pool_class);
	uint64_t class_name = field_read(jvm->process, class, layout->class_name);
	SCOPED(buffer) name = {0};
	if (!symbol_text(jvm, class_name, &name))
		return false;
	// Classes of one shape are given the same addresses throughout, so only the text tells them apart.
	fact_witness_word(&method->fact, pool + layout->pool_class.offset, class);
	fact_witness_word(&method->fact, class + layout->class_name.offset, class_name);
	fact_witness(&method->fact, class_name + layout->symbol_text.offset, buffer_span(&name));
	drop_hidden_suffix(&name);
	method->symbol.file = read_file_name(jvm, method, pool, class, buffer_text(&name));
	for (size_t i = 0; i < name.size; i++)
		if (name.data[i] == '/')
			name.data[i] = '.';
	buffer_add_char(&name, '.');
	if (!pool_text(jvm, pool, field_in(body, layout->body_name), &name))
		return false;
	method->symbol.name = fact_keep_text(&method->fact, buffer_text(&name));
	return true;
}

struct line_entry {
	uint32_t index, line;
};

static bool next_line(const struct jvm *jvm, struct cursor *table, struct line_entry *entry)
{
	uint8_t byte = cursor_u8(table);
	entry->index += byte == LONG_LINE_ENTRY ? packed_signed_number(jvm, table) : byte >> 3u;
	entry->line += byte == LONG_LINE_ENTRY ? packed_signed_number(jvm, table) : byte & 7u;
	return byte && !table->failed;
}

// The table follows the bytecode.
static void read_lines(const struct jvm *jvm, struct method *method, uint64_t body_end)
{
	uint64_t start = method->code_start + method->code_size;
	method->lines = fact_read(&method->fact, jvm->process, start, MIN(body_end - start, LONGEST_LINE_TABLE));
	struct cursor table = cursor_of(method->lines);
	for (struct line_entry entry = {0}; next_line(jvm, &table, &entry);)
		if (!method->symbol.function_line || entry.line < method->symbol.function_line)
			method->symbol.function_line = entry.line;
}

static const struct method *read_method(struct jvm *jvm, uint64_t abs_addr)
{
	const struct layout *layout = &jvm->layout;
	uint64_t body_addr = field_read(jvm->process, abs_addr, layout->method_body);
	SCOPED(buffer) copy = {0};
	if (!body_addr || !target_bytes(jvm->process, body_addr, layout->body.offset, LARGEST_STRUCT, &copy))
		return NULL;
	struct span body = buffer_span(&copy);
	struct method *method = facts_begin(&jvm->facts, sizeof *method, abs_addr);
	fact_witness_word(&method->fact, abs_addr + layout->method_body.offset, body_addr);
	// What comes before the pool is filled in lazily.
	fact_witness(&method->fact, body_addr + layout->body_pool.offset,
	             span_slice(body, layout->body_pool.offset, body.size - layout->body_pool.offset));
	if (!read_names(jvm, method, body))
		return NULL;
	method->code_start = body_addr + body.size;
	method->code_size = field_in(body, layout->body_code_size);
	if (field_in(body, layout->body_flags) & layout->body_has_lines.offset)
		read_lines(jvm, method, body_addr + field_in(body, layout->body_words) * WORD_SIZE);
	facts_add(&jvm->facts, FACT_METHOD, &method->fact);
	unloading_check(jvm);
	method->fact.doubted_until_ns = jvm->unloading.seen_ns;
	return method;
}

const struct method *method_at(struct jvm *jvm, uint64_t abs_addr, uint64_t time_ns)
{
	if (!abs_addr || abs_addr % WORD_SIZE)
		return NULL;
	const struct method *method = facts_find(&jvm->facts, FACT_METHOD, abs_addr, time_ns);
	if (!method)
		method = read_method(jvm, abs_addr);
	return method && method->fact.doubted_until_ns <= jvm->sample_ns ? method : NULL;
}

pc_symbol method_symbol(const struct jvm *jvm, const struct method *method, uint64_t index)
{
	struct line_entry best = {0};
	struct cursor table = cursor_of(method->lines);
	for (struct line_entry entry = {0}; index < method->code_size && next_line(jvm, &table, &entry);)
		if (entry.index <= index && entry.index >= best.index)
			best = entry;
	pc_symbol symbol = method->symbol;
	symbol.line = best.line;
	return symbol;
}

const pc_location *method_location(struct jvm *jvm, const struct method *method, uint64_t index)
{
	uint64_t key = hash_mix(hash_mix(0, method->fact.serial), MIN(index, method->code_size));
	const pc_location *location = location_cache_find(&jvm->locations, key);
	if (location)
		return location;
	pc_symbol symbol = method_symbol(jvm, method, index);
	return location_cache_add_script(&jvm->locations, key, PC_LANGUAGE_JAVA, &symbol);
}
