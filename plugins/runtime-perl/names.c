#include "perl.h"

#include "base/text.h"

enum {
	VALUE_FLAGS = 12,
	VALUE_BUCKETS = 16, // of a hash
	TYPE_GLOB = 9,
	TYPE_HASH = 12,
	SUB_HAS_OWN_NAME = 0x8000,
	GLOB_NAME = 32,
	GLOB_PACKAGE = 40,
	HASH_LAST_BUCKET = 24,
	HASH_EXTRAS = 32, // from 5.36; before, they follow the buckets
	EXTRAS_NAME_COUNT = 28,
	KEY_LENGTH = 4,
	KEY_TEXT = 8,
	MAX_TEXT_LENGTH = 4096,
};

// The body of a value of this type, or 0.
static uint64_t body_of(const pc_runtime_process *process, uint64_t value, unsigned type)
{
	return target_number(process, value + VALUE_FLAGS, 1) == type ? target_word(process, value + VALUE_BODY)
	                                                              : 0;
}

// Names are kept as the keys of hashes are.
static bool read_key(const pc_runtime_process *process, uint64_t key, struct buffer *out)
{
	uint64_t length = target_number(process, key + KEY_LENGTH, sizeof(uint32_t));
	return length && target_bytes(process, key + KEY_TEXT, length, MAX_TEXT_LENGTH, out);
}

static bool read_package(const struct perl *perl, uint64_t package, struct buffer *out)
{
	const pc_runtime_process *process = perl->process;
	uint64_t body = body_of(process, package, TYPE_HASH);
	uint64_t extras = perl->version >= 36 ? body + HASH_EXTRAS
	                                      : target_word(process, package + VALUE_BUCKETS) +
	                                            (target_word(process, body + HASH_LAST_BUCKET) + 1) * 8;
	uint64_t name = target_word(process, extras);
	// One that has several names has an array of them.
	if (target_number(process, extras + EXTRAS_NAME_COUNT, sizeof(uint32_t)))
		name = target_word(process, name);
	return body && read_key(process, name, out);
}

static bool read_sub_name(const struct perl *perl, const struct record *sub, struct buffer *out)
{
	const pc_runtime_process *process = perl->process;
	uint64_t name = record_word(sub, SUB_GLOB), package = record_word(sub, SUB_PACKAGE);
	if (!(record_number(sub, SUB_FLAGS, sizeof(uint32_t)) & SUB_HAS_OWN_NAME)) {
		uint64_t glob = body_of(process, name, TYPE_GLOB);
		name = target_word(process, glob + GLOB_NAME);
		package = target_word(process, glob + GLOB_PACKAGE);
	}
	if (read_package(perl, package, out))
		buffer_add_text(out, "::");
	return read_key(process, name, out);
}

// A sub lets go of its glob before either is freed, so what was read until now was still the sub's name.
static bool still_has_its_glob(const struct perl *perl, const struct sampled_sub *sub)
{
	struct record now;
	return record_read_now(&now, perl->process, sub->address, SUB_EXTENT) &&
	       record_word(&now, SUB_GLOB) == record_word(&sub->fields, SUB_GLOB) &&
	       record_number(&now, SUB_SERIAL, sizeof(uint32_t)) ==
	           record_number(&sub->fields, SUB_SERIAL, sizeof(uint32_t));
}

static const char *read_file(const struct perl *perl, uint64_t file, struct buffer *text)
{
	const pc_runtime_process *process = perl->process;
	if (perl->interpreter_slot)
		return target_text(process, file, MAX_TEXT_LENGTH, text) ? buffer_text(text) : NULL;
	// Without threads it is a glob, whose name is "_<" and the path.
	read_key(process, target_word(process, body_of(process, file, TYPE_GLOB) + GLOB_NAME), text);
	return text_after(buffer_text(text), "_<");
}

const pc_location *perl_locate(struct perl *perl, const struct sampled_sub *sub, const char *label,
                               uint64_t statement)
{
	struct record place;
	record_read_sampled(&place, perl->process, statement, STATEMENT_EXTENT);
	uint64_t key = hash_bytes(hash_text(0, label), place.bytes, record_span(&place).size);
	if (sub)
		key = hash_mix(hash_mix(key, record_word(&sub->fields, SUB_GLOB)),
		               record_word(&sub->fields, SUB_SERIAL));
	const pc_location *location = location_cache_find(&perl->locations, key);
	if (location)
		return location;
	SCOPED(buffer) name = {0}, file = {0};
	if (sub && !(read_sub_name(perl, &sub->fields, &name) && still_has_its_glob(perl, sub)))
		return location_cache_mark(&perl->locations, PC_LANGUAGE_PERL, "[unread Perl frame]");
	pc_symbol symbol = {sub ? buffer_text(&name) : label};
	const char *path = read_file(perl, record_word(&place, STATEMENT_FILE), &file);
	if (path && record_is_current(&place, perl->process, statement)) {
		symbol.file = path;
		symbol.line = (uint32_t)record_number(&place, STATEMENT_LINE, sizeof symbol.line);
	}
	return location_cache_add_script(&perl->locations, key, PC_LANGUAGE_PERL, &symbol);
}
