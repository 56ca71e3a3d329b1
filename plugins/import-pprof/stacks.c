// Turns locations, with their mappings and functions, into frames.
#include "demangle/demangle.h"
#include "objfile/objfile.h"
#include "reader.h"
#include "roundtrip/roundtrip.h"

struct mapping {
	pc_module module;
	uint64_t start, limit, rel_addr;
	const char *language; // in place of the rest
};

// The mapping's file offset is its rel_addr in most files, and the file itself says if it is not.
static uint64_t rel_addr_of_offset(const pc_host *host, const pc_module *module, uint64_t offset)
{
	pc_error ignored;
	struct objfile *file = module->code_id ? objfile_open_module(host, module, &ignored) : NULL;
	uint64_t rel_addr;
	bool is_known = file && objfile_rel_addr_of_offset(file, offset, &rel_addr);
	objfile_close(file);
	return is_known ? rel_addr : offset;
}

static const struct mapping *mapping_of(struct reader *reader, uint64_t id)
{
	struct entry *entry = id ? find_entry(&reader->mappings, id) : NULL;
	if (!entry || entry->decoded)
		return entry ? entry->decoded : NULL;
	struct record record = read_record(reader, entry->bytes);
	struct mapping mapping = {{sizeof(pc_module), .path = string_at(reader, record.at[MAPPING_FILE_NAME]),
	                           .code_id = string_at(reader, record.at[MAPPING_BUILD_ID])},
	                          record.at[MAPPING_START],
	                          record.at[MAPPING_LIMIT]};
	if (!mapping.module.path)
		return NULL;
	const char *language = text_after(mapping.module.path, PPROF_LANGUAGE_MAPPING);
	if (language)
		mapping.language = arena_text_n(&reader->arena, language, strcspn(language, "]"));
	if (text_starts_with(mapping.module.path, "[kernel"))
		mapping.module.kind = PC_MODULE_KERNEL;
	module_distrust_bare_path(&mapping.module);
	mapping.rel_addr = reader->comments.is_own ? pprof_rel_addr(mapping.start)
	                                           : rel_addr_of_offset(reader->host, &mapping.module,
	                                                                record.at[MAPPING_FILE_OFFSET]);
	return entry->decoded = arena_copy(&reader->arena, &mapping, sizeof mapping);
}

static void add_symbol(struct reader *reader, struct record line)
{
	struct entry *entry = find_entry(&reader->functions, line.at[LINE_FUNCTION_ID]);
	if (!require(reader, entry || !line.at[LINE_FUNCTION_ID], "a function is missing") || !entry)
		return;
	struct record function = read_record(reader, entry->bytes);
	const char *name = string_at(reader, function.at[FUNCTION_NAME]);
	const char *system_name = string_at(reader, function.at[FUNCTION_SYSTEM_NAME]);
	SCOPED(buffer) scratch = {0};
	if (system_name && (!name || name == system_name))
		name = text_table_intern(&reader->texts, demangle(system_name, &scratch));
	pc_symbol symbol = {name, name != system_name ? system_name : NULL,
	                    string_at(reader, function.at[FUNCTION_FILE_NAME]), line_number(line.at[LINE_NUMBER]),
	                    line_number(function.at[FUNCTION_START_LINE])};
	if (symbol.name &&
	    require(reader, reader->symbols.count < MAX_INLINE_DEPTH, "a location has more than 1024 lines"))
		vec_push(&reader->symbols, symbol);
}

static const pc_location *decode_location(struct reader *reader, struct span bytes)
{
	reader->symbols.count = 0;
	struct cursor message = cursor_of(bytes);
	for (struct field field; field_next(&message, &field);)
		if (field.id == LOCATION_LINE)
			add_symbol(reader, read_record(reader, field.bytes));

	struct record record = read_record(reader, bytes);
	const struct mapping *mapping = mapping_of(reader, record.at[LOCATION_MAPPING_ID]);
	const char *language = mapping ? mapping->language : NULL;
	mapping = language ? NULL : mapping;
	uint64_t address = record.at[LOCATION_ADDRESS];
	pc_location location = {sizeof location, .module = mapping ? &mapping->module : NULL,
	                        .symbols = reader->symbols.items, .symbol_count = (uint32_t)reader->symbols.count,
	                        .language = language};
	if (mapping && address && address >= mapping->start &&
	    address - mapping->start <= mapping->limit - mapping->start - 1) {
		location.flags = PC_LOCATION_HAS_ADDRESS;
		location.rel_addr = address - mapping->start + mapping->rel_addr;
		location_drop_made_up_name(&location);
	} else if (!location.symbol_count) {
		AUTO_FREE char *name = text_format("0x%" PRIx64, address);
		return pc_named_frame(reader->sink, address ? name : "[unknown]", PC_CATEGORY_USER).location;
	} else if (reader->comments.is_own && !mapping && location.symbols[0].name[0] == '[') {
		location.category = PC_CATEGORY_OTHER;
	}
	return reader->sink->intern_location(reader->sink, &location);
}

void add_frames(struct reader *reader, pc_sample_event *sample)
{
	reader->frames.count = 0;
	for (size_t i = 0; i < MIN(reader->numbers.count, PC_MAX_FRAMES); i++) {
		struct entry *entry = find_entry(&reader->locations, reader->numbers.items[i]);
		if (!require(reader, entry, "a location is missing"))
			return;
		if (!entry->decoded)
			entry->decoded = decode_location(reader, entry->bytes);
		vec_push(&reader->frames, (pc_frame){PC_FRAME_LOCATION, .location = entry->decoded});
	}
	sample->frames = reader->frames.items;
	sample->frame_count = (uint32_t)reader->frames.count;
	if (reader->numbers.count > PC_MAX_FRAMES)
		sample->flags |= PC_SAMPLE_TRUNCATED;
	else
		sample_flag_truncated_root(sample);
}
