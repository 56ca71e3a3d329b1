// Reads pprof's protobuf. Its fields come in any order, so they are indexed first and decoded on use.
#include "base/hash.h"
#include "demangle/demangle.h"
#include "importing/importing.h"
#include "objfile/objfile.h"
#include "protobuf.h"
#include "roundtrip/roundtrip.h"

enum {
	MAX_VALUES = 64,
	MAX_LABELS = 256,
	MAX_INLINE_DEPTH = 1024
};

// A mapping, a location or a function.
struct entry {
	struct span bytes;
	const void *decoded; // a struct mapping or a pc_location, once it is used
};

struct table {
	VEC(struct entry) entries;
	struct map rows; // by id
};

struct mapping {
	pc_module module;
	uint64_t start, limit, rel_addr;
};

// Who a sample belongs to. Equal texts have equal pointers.
struct owner {
	uint64_t pid, tid;
	const char *process_name, *thread_name;
};

struct sample {
	struct span bytes;
	struct owner owner;
	uint32_t process, thread; // numbered as they first appear
};

struct reader {
	const pc_host *host;
	pc_sink *sink;
	struct record period_type;
	size_t plain_comment_count;
	VEC(struct record) value_types;
	VEC(struct sample) samples;
	struct table mappings, locations, functions;
	VEC(const char *) strings;
	struct text_table texts;
	struct numbers comments, numbers, amounts;
	uint64_t period, default_type, time_ns, duration_ns;
	VEC(pc_frame) frames;
	VEC(pc_symbol) symbols;
	VEC(pc_label) labels;
	struct arena arena;
	bool is_own;
	const char *fault; // the first
};

static void table_deinit(struct table *table)
{
	vec_deinit(&table->entries);
	map_deinit(&table->rows);
}

static void reader_deinit(struct reader *reader)
{
	vec_deinit(&reader->value_types);
	vec_deinit(&reader->samples);
	table_deinit(&reader->mappings);
	table_deinit(&reader->locations);
	table_deinit(&reader->functions);
	vec_deinit(&reader->strings);
	text_table_deinit(&reader->texts);
	vec_deinit(&reader->comments);
	vec_deinit(&reader->numbers);
	vec_deinit(&reader->amounts);
	vec_deinit(&reader->frames);
	vec_deinit(&reader->symbols);
	vec_deinit(&reader->labels);
	arena_deinit(&reader->arena);
}

static bool require(struct reader *reader, bool condition, const char *fault)
{
	if (!condition && !reader->fault)
		reader->fault = fault;
	return condition;
}

static struct record read_record(struct reader *reader, struct span bytes)
{
	struct record record;
	require(reader, record_read(bytes, &record), "a message is malformed");
	return record;
}

// A repeated number comes alone or packed.
static void add_numbers(struct reader *reader, struct numbers *numbers, const struct field *field)
{
	struct cursor packed = cursor_of(field->bytes);
	if (field->type != WIRE_BYTES)
		vec_push(numbers, field->number);
	while (cursor_left(&packed))
		vec_push(numbers, cursor_uleb(&packed));
	require(reader, !packed.failed, "a list of numbers is malformed");
}

// NULL for the empty string.
static const char *string_at(struct reader *reader, uint64_t index)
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

static struct entry *find_entry(const struct table *table, uint64_t id)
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
		add_numbers(reader, &reader->comments, field);
		break;
	case PROFILE_DEFAULT_SAMPLE_TYPE:
		reader->default_type = field->number;
		break;
	default:
		break;
	}
}

// 0 for a unit that is not one of time.
static uint64_t unit_ns(const char *unit)
{
	return text_equal(unit, "nanoseconds")    ? 1
	       : text_equal(unit, "microseconds") ? NS_PER_US
	       : text_equal(unit, "milliseconds") ? NS_PER_MS
	       : text_equal(unit, "seconds")      ? NS_PER_SECOND
	                                          : 0;
}

static pc_value value_of(struct reader *reader, const struct record *type, uint64_t amount)
{
	const char *name = string_at(reader, type->at[VALUE_TYPE_NAME]),
			   *unit = string_at(reader, type->at[VALUE_TYPE_UNIT]);
	uint64_t scale = unit_ns(unit);
	return (pc_value){name ? name : "value",
	                  scale  ? "nanoseconds"
	                  : unit ? unit
	                         : "count",
	                  (int64_t)(amount * MAX(scale, 1))};
}

static void emit_comment(struct reader *reader, const char *comment, pc_run_event *run)
{
	pc_sink *sink = reader->sink;
	const char *colon = reader->is_own ? strstr(comment, ": ") : NULL,
			   *note = text_after(comment, PPROF_COMMENT_NOTE);
	if (text_starts_with(comment, PPROF_COMMENT_WRITER)) {
		reader->is_own = true;
	} else if (colon && text_starts_with(comment, PPROF_COMMENT_TITLE)) {
		run->title = colon + 2;
	} else if (colon && note) {
		emit_note(sink, "%s", note);
	} else {
		AUTO_FREE char *key = colon ? text_copy_n(comment, (size_t)(colon - comment))
		                            : text_format("comment %zu", ++reader->plain_comment_count);
		emit_metadata(sink, key, colon ? colon + 2 : comment);
	}
}

static void emit_run(struct reader *reader)
{
	pc_run_event run = {PC_EVENT(pc_run_event, PC_EVENT_RUN, 0), PC_RUN_NO_TIMELINE, reader->time_ns,
	                    reader->duration_ns};
	run.interval_ns = reader->period * unit_ns(string_at(reader, reader->period_type.at[VALUE_TYPE_UNIT]));
	run.default_value = string_at(reader, reader->default_type);
	if (!run.default_value)
		run.default_value = value_of(reader, vec_last(&reader->value_types), 0).name;
	vec_each (index, &reader->comments)
		if (string_at(reader, *index))
			emit_comment(reader, string_at(reader, *index), &run);
	reader->sink->emit(reader->sink, &run.header);
}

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
	if (text_starts_with(mapping.module.path, "[kernel"))
		mapping.module.kind = PC_MODULE_KERNEL;
	module_distrust_bare_path(&mapping.module);
	mapping.rel_addr =
		reader->is_own ? pprof_rel_addr(mapping.start)
					   : rel_addr_of_offset(reader->host, &mapping.module, record.at[MAPPING_FILE_OFFSET]);
	return entry->decoded = arena_copy(&reader->arena, &mapping, sizeof mapping);
}

static uint32_t line_number(uint64_t line)
{
	return line <= UINT32_MAX ? (uint32_t)line : 0;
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
	uint64_t address = record.at[LOCATION_ADDRESS];
	pc_location location = {sizeof location, .module = mapping ? &mapping->module : NULL,
	                        .symbols = reader->symbols.items,
	                        .symbol_count = (uint32_t)reader->symbols.count};
	if (mapping && address && address >= mapping->start &&
	    address - mapping->start <= mapping->limit - mapping->start - 1) {
		location.flags = PC_LOCATION_HAS_ADDRESS;
		location.rel_addr = address - mapping->start + mapping->rel_addr;
		location_drop_made_up_name(&location);
	} else if (!location.symbol_count) {
		AUTO_FREE char *name = text_format("0x%" PRIx64, address);
		return pc_named_frame(reader->sink, address ? name : "[unknown]", PC_CATEGORY_USER).location;
	} else if (reader->is_own && !mapping && location.symbols[0].name[0] == '[') {
		location.category = PC_CATEGORY_OTHER;
	}
	return reader->sink->intern_location(reader->sink, &location);
}

// Sets the sample's frames from reader->numbers.
static void add_frames(struct reader *reader, pc_sample_event *sample)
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

// Puts a label in *owner if it names a process or a thread, and else in reader->labels.
static void read_label(struct reader *reader, struct span bytes, struct owner *owner)
{
	struct record record = read_record(reader, bytes);
	pc_label label = {string_at(reader, record.at[LABEL_KEY]), string_at(reader, record.at[LABEL_TEXT]),
	                  string_at(reader, record.at[LABEL_UNIT]), (int64_t)record.at[LABEL_NUMBER]};
	bool is_id = !label.text && label.number > 0;
	if (is_id && text_equal(label.key, PPROF_LABEL_PID))
		owner->pid = (uint64_t)label.number;
	else if (is_id && text_equal(label.key, PPROF_LABEL_TID))
		owner->tid = (uint64_t)label.number;
	else if (label.text && text_equal(label.key, PPROF_LABEL_PROCESS))
		owner->process_name = label.text;
	else if (label.text && text_equal(label.key, PPROF_LABEL_THREAD))
		owner->thread_name = label.text;
	else if (label.key &&
	         require(reader, reader->labels.count < MAX_LABELS, "a sample has more than 256 labels"))
		vec_push(&reader->labels, label);
}

// Fills in the sample's owner and reader->labels, and, if asked, reader->numbers and reader->amounts.
static void read_sample(struct reader *reader, struct sample *sample, bool whole)
{
	reader->numbers.count = reader->amounts.count = reader->labels.count = 0;
	struct cursor message = cursor_of(sample->bytes);
	for (struct field field; field_next(&message, &field);) {
		if (field.id == SAMPLE_LABEL)
			read_label(reader, field.bytes, &sample->owner);
		else if (whole && field.id == SAMPLE_LOCATION_ID)
			add_numbers(reader, &reader->numbers, &field);
		else if (whole && field.id == SAMPLE_VALUE)
			add_numbers(reader, &reader->amounts, &field);
	}
	require(reader, !message.failed, "a sample is malformed");
}

static void replay_sample(struct reader *reader, struct sample *sample)
{
	read_sample(reader, sample, true);
	if (!require(reader, reader->amounts.count == reader->value_types.count,
	             "a sample's values do not match the sample types"))
		return;
	pc_value values[MAX_VALUES];
	pc_sample_event event = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, 0),
	                         .pid = sample->owner.pid,
	                         .tid = sample->owner.tid,
	                         .values = values,
	                         .labels = reader->labels.items,
	                         .label_count = (uint16_t)reader->labels.count};
	bool has_weight = false;
	for (size_t i = 0; i < reader->amounts.count; i++) {
		sample_add_value(&event, values,
		                 value_of(reader, &reader->value_types.items[i], reader->amounts.items[i]));
		has_weight |= reader->amounts.items[i] != 0;
	}
	add_frames(reader, &event);
	if (has_weight && !reader->fault)
		reader->sink->emit(reader->sink, &event.header);
}

static uint32_t number_of(struct text_table *table, uint32_t parent, uint64_t id, const char *name)
{
	char key[64];
	snprintf(key, sizeof key, "%" PRIx32 " %" PRIx64 " %p", parent, id, (const void *)name);
	return text_table_add(table, key);
}

static int compare_samples(const void *a, const void *b)
{
	const struct sample *first = a, *second = b;
	return first->process != second->process ? COMPARE(first->process, second->process)
	       : first->thread != second->thread ? COMPARE(first->thread, second->thread)
	                                         : COMPARE(first->bytes.data, second->bytes.data);
}

// One id may stand for several programs in turn, so each process and thread is replayed in one piece.
static void emit_samples(struct reader *reader)
{
	SCOPED(text_table) processes = {0};
	SCOPED(text_table) threads = {0};
	vec_each (sample, &reader->samples) {
		read_sample(reader, sample, false);
		sample->process = number_of(&processes, 0, sample->owner.pid, sample->owner.process_name);
		sample->thread = number_of(&threads, sample->process, sample->owner.tid, sample->owner.thread_name);
	}
	vec_sort(&reader->samples, compare_samples);
	pc_sink *sink = reader->sink;
	for (size_t i = 0; i < reader->samples.count && !reader->fault; i++) {
		struct sample *sample = &reader->samples.items[i];
		const struct owner *owner = &sample->owner;
		if (i == 0 || sample->process != sample[-1].process)
			sink->emit(sink, &(pc_process_event){PC_EVENT(pc_process_event, PC_EVENT_PROCESS, 0),
			                                     PC_CHANGE_START, owner->pid, .name = owner->process_name}
			                      .header);
		if (i == 0 || sample->thread != sample[-1].thread)
			sink->emit(sink, &(pc_thread_event){PC_EVENT(pc_thread_event, PC_EVENT_THREAD, 0),
			                                    PC_CHANGE_START, owner->pid, owner->tid, owner->thread_name}
			                      .header);
		replay_sample(reader, sample);
	}
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	struct span bytes;
	if (!input->map(input, &bytes.data, &bytes.size, error))
		return false;
	SCOPED(reader) reader = {.host = self, .sink = sink};
	struct cursor message = cursor_of(bytes);
	for (struct field field; field_next(&message, &field);)
		index_field(&reader, &field);
	require(&reader, !message.failed, "it is cut short or malformed");
	if (require(&reader, reader.value_types.count, "it has no sample type") && !reader.fault) {
		emit_run(&reader);
		emit_samples(&reader);
	}
	return !reader.fault ||
	       fail(error, "this pprof profile is damaged, and needs to be copied or recorded again: %s",
	            reader.fault);
}

static bool fits_schema(const struct field *field)
{
	struct record record;
	if (field->id == PROFILE_STRING || field->id == PROFILE_COMMENT)
		return field->type == WIRE_BYTES || field->id == PROFILE_COMMENT;
	if ((field->id >= PROFILE_SAMPLE_TYPE && field->id <= PROFILE_FUNCTION) ||
	    field->id == PROFILE_PERIOD_TYPE)
		return field->type == WIRE_BYTES && record_read(field->bytes, &record);
	return field->id > 0 && field->id <= PROFILE_DEFAULT_SAMPLE_TYPE + 1 && field->type == WIRE_VARINT;
}

// The format has no magic number, so every field in sight has to fit.
static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	struct cursor message = cursor_of((struct span){head, length});
	size_t message_count = 0, end = 0;
	for (struct field field; field_next(&message, &field); end = message.offset) {
		if (!fits_schema(&field))
			return PC_CONFIDENCE_NONE;
		message_count += field.type == WIRE_BYTES;
	}
	bool may_be_cut = end == length || (head[end] & 7) == WIRE_BYTES || (head[end] & 7) == WIRE_VARINT;
	return message_count >= 3 && may_be_cut ? PC_CONFIDENCE_LIKELY : PC_CONFIDENCE_NONE;
}

DEFINE_IMPORTER(probe, import, .name = "import-pprof", .summary = "Reads pprof profiles")
