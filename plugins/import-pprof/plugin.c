// Replays a pprof profile as events, one thread after another.
#include "importing/importing.h"
#include "reader.h"
#include "roundtrip/roundtrip.h"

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
		emit_stored_note(sink, NULL, note);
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
