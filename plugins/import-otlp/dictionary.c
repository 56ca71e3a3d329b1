#include "dictionary.h"

#include "demangle/demangle.h"
#include "roundtrip/roundtrip.h"

enum {
	MOST_LINES = 1024,
	MOST_ROWS = 1 << 24
};

bool repetition_next(struct repetition *repetition, enum otlp_field id)
{
	for (struct field field; field_next(&repetition->cursor, &field);) {
		repetition->bytes = field.bytes;
		if (field.id == id && field.type == WIRE_BYTES)
			return true;
	}
	return false;
}

struct field message_field(struct span message, enum otlp_field id)
{
	struct field found = {0};
	struct cursor cursor = cursor_of(message);
	for (struct field field; field_next(&cursor, &field);)
		found = field.id == id ? field : found;
	return found;
}

void message_numbers(struct span message, enum otlp_field id, struct numbers *numbers)
{
	numbers->count = 0;
	struct cursor cursor = cursor_of(message);
	for (struct field field; field_next(&cursor, &field);) {
		if (field.id == id && field.type != WIRE_BYTES)
			vec_push(numbers, field.number);
		for (struct cursor packed = cursor_of(field.bytes); field.id == id && cursor_left(&packed);)
			vec_push(numbers, cursor_uleb(&packed));
	}
}

void numbers_deinit(struct numbers *numbers)
{
	vec_deinit(numbers);
}

static void set_fault(struct dictionary *dictionary, const char *fault)
{
	dictionary->fault = dictionary->fault ? dictionary->fault : fault;
}

void dictionary_read(struct dictionary *dictionary, struct span data)
{
	struct repetition part = {cursor_of(data)};
	size_t row_count = 0, part_count = 0;
	while (repetition_next(&part, OTLP_DATA_DICTIONARY)) {
		struct cursor rows = cursor_of(part.bytes);
		for (struct field row; field_next(&rows, &row) && ++row_count < MOST_ROWS;)
			if (row.id < OTLP_TABLE_END)
				vec_push(&dictionary->tables[row.id], row.bytes);
		if (rows.failed || row_count >= MOST_ROWS)
			set_fault(dictionary, rows.failed ? "its dictionary is malformed"
			                                  : "its dictionary has over 16 million rows");
		part_count++;
	}
	if (part.cursor.failed || part_count != 1)
		set_fault(dictionary, part_count > 1 ? "it holds several messages" : "it is cut short or malformed");
	dictionary->locations = NEW_ARRAY(const pc_location *, dictionary->tables[OTLP_TABLE_LOCATIONS].count);
}

void dictionary_deinit(struct dictionary *dictionary)
{
	for (size_t i = 0; i < OTLP_TABLE_END; i++)
		vec_deinit(&dictionary->tables[i]);
	comment_reader_deinit(&dictionary->comments);
	free(dictionary->locations);
	text_table_deinit(&dictionary->texts);
}

struct span dictionary_row(struct dictionary *dictionary, enum otlp_field table, uint64_t row)
{
	if (row < dictionary->tables[table].count)
		return dictionary->tables[table].items[row];
	if (row)
		set_fault(dictionary, "it refers to a row that its dictionary lacks");
	return (struct span){0};
}

const char *dictionary_text(struct dictionary *dictionary, struct span bytes)
{
	uint32_t row =
		text_table_add_n(&dictionary->texts, bytes.size ? (const char *)bytes.data : "", bytes.size);
	return dictionary->texts.texts.items[row];
}

const char *dictionary_string(struct dictionary *dictionary, uint64_t row)
{
	struct span bytes = dictionary_row(dictionary, OTLP_TABLE_STRINGS, row);
	return bytes.size ? dictionary_text(dictionary, bytes) : NULL;
}

const char *dictionary_string_in(struct dictionary *dictionary, struct span message, enum otlp_field id)
{
	return dictionary_string(dictionary, message_field(message, id).number);
}

pc_label dictionary_attribute(struct dictionary *dictionary, struct span attribute, bool is_in_table)
{
	struct field key = message_field(attribute, OTLP_ATTRIBUTE_KEY), value;
	pc_label label = {
		key.bytes.size ? dictionary_text(dictionary, key.bytes)
					   : dictionary_string_in(dictionary, attribute,
	                                          is_in_table ? OTLP_ATTRIBUTE_KEY : OTLP_ATTRIBUTE_KEY_ROW),
		.unit = is_in_table ? dictionary_string_in(dictionary, attribute, OTLP_ATTRIBUTE_UNIT) : NULL};
	struct cursor any = cursor_of(message_field(attribute, OTLP_ATTRIBUTE_VALUE).bytes);
	uint64_t id = field_next(&any, &value) ? value.id : 0;
	if (id == OTLP_ANY_TEXT || id == OTLP_ANY_TEXT_ROW)
		label.text = dictionary_text(
			dictionary,
			id == OTLP_ANY_TEXT ? value.bytes : dictionary_row(dictionary, OTLP_TABLE_STRINGS, value.number));
	else if (id == OTLP_ANY_INTEGER || id == OTLP_ANY_BOOL)
		label.number = (int64_t)value.number;
	else
		label.key = NULL;
	return label;
}

static const char *attribute_text(struct dictionary *dictionary, struct span message, enum otlp_field id,
                                  const char *key)
{
	SCOPED(numbers) rows = {0};
	message_numbers(message, id, &rows);
	vec_each (row, &rows) {
		pc_label label =
			dictionary_attribute(dictionary, dictionary_row(dictionary, OTLP_TABLE_ATTRIBUTES, *row), true);
		if (text_equal(label.key, key))
			return label.text;
	}
	return NULL;
}

static pc_symbol symbol_of(struct dictionary *dictionary, struct span line)
{
	struct span function =
		dictionary_row(dictionary, OTLP_TABLE_FUNCTIONS, message_field(line, OTLP_LINE_FUNCTION).number);
	const char *name = dictionary_string_in(dictionary, function, OTLP_FUNCTION_NAME);
	const char *system_name = dictionary_string_in(dictionary, function, OTLP_FUNCTION_SYSTEM_NAME);
	SCOPED(buffer) scratch = {0};
	if (!name && system_name)
		name = text_table_intern(&dictionary->texts, demangle(system_name, &scratch));
	return (pc_symbol){name, name != system_name ? system_name : NULL,
	                   dictionary_string_in(dictionary, function, OTLP_FUNCTION_FILE),
	                   line_number(message_field(line, OTLP_LINE_NUMBER).number),
	                   line_number(message_field(function, OTLP_FUNCTION_START_LINE).number)};
}

// Our own addresses are rel_addrs. Others' are a process's, and the file offset is the best that is known.
static void place_in_module(struct dictionary *dictionary, struct span mapping, pc_module *module,
                            pc_location *location)
{
	module->path = dictionary_string_in(dictionary, mapping, OTLP_MAPPING_FILE);
	module->code_id = attribute_text(dictionary, mapping, OTLP_MAPPING_ATTRIBUTES, OTLP_KEY_BUILD_ID);
	module->kind = location->category == PC_CATEGORY_KERNEL ? PC_MODULE_KERNEL : PC_MODULE_FILE;
	if (!module->path)
		return;
	module_distrust_bare_path(module);
	location->module = module;
	uint64_t start = message_field(mapping, OTLP_MAPPING_START).number;
	if (!dictionary->comments.is_own && location->flags && location->rel_addr >= start)
		location->rel_addr += message_field(mapping, OTLP_MAPPING_FILE_OFFSET).number - start;
	location_drop_made_up_name(location);
}

static const pc_location *decode_location(struct dictionary *dictionary, struct span message)
{
	pc_symbol symbols[MOST_LINES];
	pc_location location = {sizeof location, .rel_addr = message_field(message, OTLP_LOCATION_ADDRESS).number,
	                        .symbols = symbols};
	location.flags = location.rel_addr ? PC_LOCATION_HAS_ADDRESS : 0;
	each_message (line, message, OTLP_LOCATION_LINES) {
		if (location.symbol_count == MOST_LINES)
			set_fault(dictionary, "a location has more than 1024 lines");
		else if ((symbols[location.symbol_count] = symbol_of(dictionary, line.bytes)).name)
			location.symbol_count++;
	}
	const char *type = attribute_text(dictionary, message, OTLP_LOCATION_ATTRIBUTES, OTLP_KEY_FRAME_TYPE);
	if (text_equal(type, "kernel"))
		location.category = PC_CATEGORY_KERNEL;
	else if (!type && dictionary->comments.is_own)
		location.category = PC_CATEGORY_OTHER;
	else if (!text_equal(type, "native") && !text_equal(type, "go") && !text_equal(type, "rust"))
		location.language = type;
	pc_module module = {sizeof module};
	place_in_module(
		dictionary,
		dictionary_row(dictionary, OTLP_TABLE_MAPPINGS, message_field(message, OTLP_LOCATION_MAPPING).number),
		&module, &location);
	return dictionary->sink->intern_location(dictionary->sink, &location);
}

void dictionary_stack(struct dictionary *dictionary, uint64_t row, struct frame_list *frames)
{
	SCOPED(numbers) rows = {0};
	message_numbers(dictionary_row(dictionary, OTLP_TABLE_STACKS, row), OTLP_STACK_LOCATIONS, &rows);
	frames->count = 0;
	if (rows.count > PC_MAX_FRAMES)
		set_fault(dictionary, "a stack has more than 65536 frames");
	for (size_t i = 0; i < rows.count && !dictionary->fault; i++) {
		if (rows.items[i] >= dictionary->tables[OTLP_TABLE_LOCATIONS].count) {
			set_fault(dictionary, "a location is missing");
			return;
		}
		const pc_location **location = &dictionary->locations[rows.items[i]];
		if (!*location)
			*location =
				decode_location(dictionary, dictionary_row(dictionary, OTLP_TABLE_LOCATIONS, rows.items[i]));
		vec_push(frames, (pc_frame){PC_FRAME_LOCATION, .location = *location});
	}
}
