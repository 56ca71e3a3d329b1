// Replays a pprof profile as events, one thread after another.
#include "importing/importing.h"
#include "reader.h"
#include "roundtrip/roundtrip.h"

static pc_value value_of(struct reader *reader, const struct record *type, uint64_t amount)
{
	return value_in_our_units(string_at(reader, type->at[VALUE_TYPE_NAME]),
	                          string_at(reader, type->at[VALUE_TYPE_UNIT]), amount);
}

static void emit_run(struct reader *reader)
{
	vec_each (index, &reader->comment_indices)
		if (string_at(reader, *index))
			comment_reader_take(&reader->comments, string_at(reader, *index));
	pc_value_info period = {0, (int64_t)reader->period,
	                        string_at(reader, reader->period_type.at[VALUE_TYPE_NAME]),
	                        string_at(reader, reader->period_type.at[VALUE_TYPE_UNIT])};
	vec_each (type, &reader->value_types) {
		pc_value value = value_of(reader, type, 0);
		comment_reader_describe(&reader->comments, value.name, value.unit, period);
	}
	pc_run_event run = {PC_EVENT(pc_run_event, PC_EVENT_RUN, 0),
	                    PC_RUN_NO_TIMELINE,
	                    reader->time_ns,
	                    reader->duration_ns,
	                    reader->period * unit_ns(period.period_unit),
	                    reader->comments.title};
	run.default_value = string_at(reader, reader->default_type);
	if (!run.default_value)
		run.default_value = value_of(reader, vec_last(&reader->value_types), 0).name;
	reader->sink->emit(reader->sink, &run.header);
}

// Puts a label in *owner if it names a process or a thread, and else in one of the reader's lists.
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
	else if (label.key && require(reader, reader->labels.count + reader->process_labels.count < MAX_LABELS,
	                              "a sample has more than 256 labels"))
		vec_push(texts_find(&reader->comments.process_keys, label.key) == NO_ROW ? &reader->labels
		                                                                         : &reader->process_labels,
		         label);
}

// Fills in the sample's owner and reader->labels, and, if asked, reader->numbers and reader->amounts.
static void read_sample(struct reader *reader, struct sample *sample, bool whole)
{
	reader->numbers.count = reader->amounts.count = reader->labels.count = reader->process_labels.count = 0;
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

static uint32_t number_of_labels(struct text_table *table, const struct reader *reader)
{
	uint32_t number = 0;
	vec_each (label, &reader->process_labels)
		number = 1 + number_of(table, 1 + number_of(table, number, 0, label->key), (uint64_t)label->number,
		                       label->text);
	return number;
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
	SCOPED(text_table) label_sets = {0};
	vec_each (sample, &reader->samples) {
		read_sample(reader, sample, false);
		sample->process = number_of(&processes, number_of_labels(&label_sets, reader), sample->owner.pid,
		                            sample->owner.process_name);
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
		if ((i == 0 || sample->process != sample[-1].process) && reader->process_labels.count)
			sink->emit(sink, &(pc_labels_event){PC_EVENT(pc_labels_event, PC_EVENT_LABELS, 0), owner->pid,
			                                    reader->process_labels.items, reader->process_labels.count}
			                      .header);
	}
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	struct span bytes;
	if (!input->map(input, &bytes.data, &bytes.size, error))
		return false;
	SCOPED(reader) reader = {.host = self, .sink = sink, .comments = {sink}};
	reader_index(&reader, bytes);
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
