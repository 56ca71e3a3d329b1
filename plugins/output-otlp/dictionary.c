#include "dictionary.h"

#include "pprof/tables.h"

void dictionary_init(struct dictionary *dictionary, const pc_host *host, const pc_profile *profile)
{
	*dictionary = (struct dictionary){
		host,
		profile,
		.stacks.ids = NEW_ARRAY(uint32_t, profile->stack_count),
		.locations.ids = NEW_ARRAY(uint32_t, profile->frame_count),
		.functions.ids = NEW_ARRAY(uint32_t, profile->function_count),
	};
	text_table_add(&dictionary->strings, "");
}

void dictionary_deinit(struct dictionary *dictionary)
{
	text_table_deinit(&dictionary->strings);
	numbering_deinit(&dictionary->stacks);
	numbering_deinit(&dictionary->locations);
	numbering_deinit(&dictionary->functions);
	vec_deinit(&dictionary->attributes);
	row_index_deinit(&dictionary->attribute_index);
	arena_deinit(&dictionary->arena);
}

void dictionary_add_string(struct dictionary *dictionary, struct buffer *out, unsigned field,
                           const char *text)
{
	if (text)
		add_number(out, field, text_table_add(&dictionary->strings, text));
}

void add_label_value(struct buffer *out, unsigned field, pc_label label)
{
	SCOPED(buffer) value = {0};
	if (label.text)
		add_text(&value, OTLP_ANY_TEXT, label.text);
	else
		add_head(&value, OTLP_ANY_INTEGER, WIRE_VARINT, (uint64_t)label.number);
	add_part(out, field, &value);
}

static uint32_t attribute_row(struct dictionary *dictionary, const struct buffer *encoded)
{
	uint64_t hash = hash_bytes(0, encoded->data, encoded->size);
	struct row_search search = row_index_search(&dictionary->attribute_index, hash);
	for (uint32_t row; row_index_next(&dictionary->attribute_index, &search, &row);) {
		struct span known = dictionary->attributes.items[row];
		if (known.size == encoded->size && memcmp(known.data, buffer_text(encoded), known.size) == 0)
			return row + 1;
	}
	row_index_add(&dictionary->attribute_index, hash, (uint32_t)dictionary->attributes.count);
	vec_push(&dictionary->attributes,
	         (struct span){arena_copy(&dictionary->arena, encoded->data, encoded->size), encoded->size});
	return (uint32_t)dictionary->attributes.count;
}

uint32_t dictionary_label(struct dictionary *dictionary, pc_label label)
{
	SCOPED(buffer) attribute = {0};
	dictionary_add_string(dictionary, &attribute, OTLP_ATTRIBUTE_KEY, label.key);
	add_label_value(&attribute, OTLP_ATTRIBUTE_VALUE, label);
	dictionary_add_string(dictionary, &attribute, OTLP_ATTRIBUTE_UNIT, label.unit);
	return attribute_row(dictionary, &attribute);
}

uint32_t dictionary_comments(struct dictionary *dictionary, const struct comments *comments)
{
	SCOPED(buffer) attribute = {0};
	SCOPED(buffer) value = {0};
	SCOPED(buffer) array = {0};
	vec_each (comment, &comments->texts)
		add_label_value(&array, OTLP_ARRAY_VALUES, (pc_label){.text = *comment});
	add_part(&value, OTLP_ANY_ARRAY, &array);
	dictionary_add_string(dictionary, &attribute, OTLP_ATTRIBUTE_KEY, OTLP_KEY_COMMENTS);
	add_part(&attribute, OTLP_ATTRIBUTE_VALUE, &value);
	return attribute_row(dictionary, &attribute);
}

static void write_stacks(struct dictionary *dictionary, struct buffer *out)
{
	const pc_stack_row *stacks = dictionary->profile->stacks;
	SCOPED(buffer) message = {0};
	SCOPED(buffer) rows = {0};
	vec_each (leaf, &dictionary->stacks.rows) {
		for (uint32_t stack = *leaf; stack != PC_NO_ROW; stack = stacks[stack].parent)
			buffer_add_uleb(&rows, id_of(&dictionary->locations, stacks[stack].frame));
		add_part(&message, OTLP_STACK_LOCATIONS, &rows);
		add_part(out, OTLP_TABLE_STACKS, &message);
	}
}

static void write_mapping(struct dictionary *dictionary, const pc_module *module,
                          const struct code_range *range, struct buffer *out)
{
	SCOPED(buffer) message = {0};
	add_number(&message, OTLP_MAPPING_START, range->start);
	add_number(&message, OTLP_MAPPING_LIMIT, range->limit);
	add_number(&message, OTLP_MAPPING_FILE_OFFSET, range->file_offset);
	dictionary_add_string(dictionary, &message, OTLP_MAPPING_FILE, module->path);
	if (module->code_id)
		add_number(&message, OTLP_MAPPING_ATTRIBUTES,
		           dictionary_label(dictionary, (pc_label){OTLP_KEY_BUILD_ID, module->code_id}));
	add_part(out, OTLP_TABLE_MAPPINGS, &message);
}

// NULL for what is not code, such as the root [truncated].
static const char *frame_type(const pc_profile *profile, uint32_t row)
{
	uint32_t category = profile->frames[row].category;
	const char *language = pc_frame_language(profile, row);
	return language                         ? language
	       : category == PC_CATEGORY_KERNEL ? "kernel"
	       : category == PC_CATEGORY_OTHER  ? NULL
	                                        : "native";
}

static void write_location(struct dictionary *dictionary, uint32_t row, const struct code_range *ranges,
                           struct buffer *out)
{
	const pc_profile *profile = dictionary->profile;
	const pc_frame_row *frame = &profile->frames[row];
	SCOPED(buffer) message = {0};
	SCOPED(buffer) part = {0};
	add_number(&message, OTLP_LOCATION_MAPPING, frame->module == PC_NO_ROW ? 0 : ranges[frame->module].id);
	add_number(&message, OTLP_LOCATION_ADDRESS, frame->flags & PC_FRAME_HAS_ADDRESS ? frame->address : 0);
	for (uint32_t depth = frame->line_count; depth--;) {
		const pc_line_row *line = &profile->lines[frame->first_line + depth];
		add_number(&part, OTLP_LINE_FUNCTION, id_of(&dictionary->functions, line->function));
		add_number(&part, OTLP_LINE_NUMBER, line->line);
		add_part(&message, OTLP_LOCATION_LINES, &part);
	}
	const char *type = frame_type(profile, row);
	if (type)
		add_number(&message, OTLP_LOCATION_ATTRIBUTES,
		           dictionary_label(dictionary, (pc_label){OTLP_KEY_FRAME_TYPE, type}));
	add_part(out, OTLP_TABLE_LOCATIONS, &message);
}

static void write_function(struct dictionary *dictionary, const pc_function_row *function, struct buffer *out)
{
	SCOPED(buffer) message = {0};
	dictionary_add_string(dictionary, &message, OTLP_FUNCTION_NAME, function->name);
	dictionary_add_string(dictionary, &message, OTLP_FUNCTION_SYSTEM_NAME, system_name(function));
	dictionary_add_string(dictionary, &message, OTLP_FUNCTION_FILE, function->file);
	add_number(&message, OTLP_FUNCTION_START_LINE, function->line);
	add_part(out, OTLP_TABLE_FUNCTIONS, &message);
}

static void write_empty_rows(struct buffer *out)
{
	static const uint8_t zeros[16];
	SCOPED(buffer) row = {0};
	add_bytes(&row, OTLP_LINK_TRACE_ID, zeros, 16);
	add_bytes(&row, OTLP_LINK_SPAN_ID, zeros, 8);
	add_part(out, OTLP_TABLE_LINKS, &row);
	for (unsigned table = OTLP_TABLE_MAPPINGS; table < OTLP_TABLE_END; table++)
		if (table != OTLP_TABLE_LINKS && table != OTLP_TABLE_STRINGS)
			add_part(out, table, &row);
}

// Each table adds rows to those that are written after it.
void dictionary_write(struct dictionary *dictionary, struct buffer *out)
{
	const pc_profile *profile = dictionary->profile;
	write_empty_rows(out);
	write_stacks(dictionary, out);
	AUTO_FREE struct code_range *ranges = code_ranges_create(
		dictionary->host, profile, dictionary->locations.rows.items, dictionary->locations.rows.count);
	for (uint32_t i = 0; i < profile->module_count; i++)
		if (ranges[i].id)
			write_mapping(dictionary, profile->modules[i], &ranges[i], out);
	vec_each (row, &dictionary->locations.rows)
		write_location(dictionary, *row, ranges, out);
	vec_each (row, &dictionary->functions.rows)
		write_function(dictionary, &profile->functions[*row], out);
	vec_each (attribute, &dictionary->attributes)
		add_bytes(out, OTLP_TABLE_ATTRIBUTES, attribute->data, attribute->size);
	vec_each (text, &dictionary->strings.texts)
		add_text(out, OTLP_TABLE_STRINGS, *text);
}
