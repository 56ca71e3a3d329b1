#include "reader.h"

static void table_deinit(struct table *table)
{
	vec_deinit(&table->entries);
	map_deinit(&table->rows);
}

void reader_deinit(struct reader *reader)
{
	vec_deinit(&reader->value_types);
	vec_deinit(&reader->samples);
	table_deinit(&reader->mappings);
	table_deinit(&reader->locations);
	table_deinit(&reader->functions);
	vec_deinit(&reader->strings);
	text_table_deinit(&reader->texts);
	vec_deinit(&reader->comment_indices);
	comment_reader_deinit(&reader->comments);
	vec_deinit(&reader->process_labels);
	vec_deinit(&reader->numbers);
	vec_deinit(&reader->amounts);
	vec_deinit(&reader->frames);
	vec_deinit(&reader->symbols);
	vec_deinit(&reader->labels);
	arena_deinit(&reader->arena);
}

struct record read_record(struct reader *reader, struct span bytes)
{
	struct record record;
	require(reader, record_read(bytes, &record), "a message is malformed");
	return record;
}

void add_numbers(struct reader *reader, struct numbers *numbers, const struct field *field)
{
	struct cursor packed = cursor_of(field->bytes);
	if (field->type != WIRE_BYTES)
		vec_push(numbers, field->number);
	while (cursor_left(&packed))
		vec_push(numbers, cursor_uleb(&packed));
	require(reader, !packed.failed, "a list of numbers is malformed");
}

const char *string_at(struct reader *reader, uint64_t index)
{
	if (!require(reader, index < reader->strings.count, "a string is missing"))
		return NULL;
	return reader->strings.items[index][0] ? reader->strings.items[index] : NULL;
}

static void add_entry(struct reader *reader, struct table *table, struct span bytes)
{
	_Static_assert((int)MAPPING_ID == LOCATION_ID && (int)MAPPING_ID == FUNCTION_ID, "one field is every id");
	map_insert(&table->rows, read_record(reader, bytes).at[MAPPING_ID])->number = table->entries.count;
	vec_push(&table->entries, (struct entry){bytes});
}

struct entry *find_entry(const struct table *table, uint64_t id)
{
	struct map_slot *slot = map_find(&table->rows, id);
	return slot ? &table->entries.items[slot->number] : NULL;
}

static void add_string(struct reader *reader, struct span bytes)
{
	uint32_t row = text_table_add_n(&reader->texts, bytes.size ? (const char *)bytes.data : "", bytes.size);
	vec_push(&reader->strings, reader->texts.texts.items[row]);
}

static void index_field(struct reader *reader, const struct field *field)
{
	switch (field->id) {
	case PROFILE_SAMPLE_TYPE:
		if (require(reader, reader->value_types.count < MAX_VALUES, "it has more than 64 sample types"))
			vec_push(&reader->value_types, read_record(reader, field->bytes));
		break;
	case PROFILE_SAMPLE:
		vec_push(&reader->samples, (struct sample){field->bytes});
		break;
	case PROFILE_MAPPING:
		add_entry(reader, &reader->mappings, field->bytes);
		break;
	case PROFILE_LOCATION:
		add_entry(reader, &reader->locations, field->bytes);
		break;
	case PROFILE_FUNCTION:
		add_entry(reader, &reader->functions, field->bytes);
		break;
	case PROFILE_STRING:
		add_string(reader, field->bytes);
		break;
	case PROFILE_TIME_NANOS:
		reader->time_ns = field->number;
		break;
	case PROFILE_DURATION_NANOS:
		reader->duration_ns = field->number;
		break;
	case PROFILE_PERIOD_TYPE:
		reader->period_type = read_record(reader, field->bytes);
		break;
	case PROFILE_PERIOD:
		reader->period = field->number;
		break;
	case PROFILE_COMMENT:
		add_numbers(reader, &reader->comment_indices, field);
		break;
	case PROFILE_DEFAULT_SAMPLE_TYPE:
		reader->default_type = field->number;
		break;
	default:
		break;
	}
}

void reader_index(struct reader *reader, struct span bytes)
{
	struct cursor message = cursor_of(bytes);
	for (struct field field; field_next(&message, &field);)
		index_field(reader, &field);
	require(reader, !message.failed, "it is cut short or malformed");
}
