// Replays an OTLP ProfilesData message, or an export request, with a process for each resource.
#include "dictionary.h"
#include "roundtrip/roundtrip.h"

enum {
	MOST_LABELS = 256
};

struct replay {
	struct dictionary dictionary;
	uint64_t pid;
	pc_run_event run;
	bool has_comments;
	struct text_table described; // values
	struct numbers numbers;
	struct frame_list frames;
	VEC(pc_label) labels;
};

static void replay_deinit(struct replay *replay)
{
	dictionary_deinit(&replay->dictionary);
	text_table_deinit(&replay->described);
	numbers_deinit(&replay->numbers);
	frame_list_deinit(&replay->frames);
	vec_deinit(&replay->labels);
}

static void keep_label(struct replay *replay, pc_label label)
{
	if (label.key && replay->labels.count == MOST_LABELS)
		replay->dictionary.fault = "it has more than 256 attributes in one place";
	else if (label.key)
		vec_push(&replay->labels, label);
}

// A sample has a sum, a value for each time, or only times, which are then worth 1 each.
static uint64_t amount_of(struct replay *replay, struct span sample)
{
	uint64_t sum = 0, time_count = 0;
	message_numbers(sample, OTLP_SAMPLE_VALUES, &replay->numbers);
	vec_each (number, &replay->numbers)
		sum += *number;
	struct cursor fields = cursor_of(sample);
	for (struct field field; field_next(&fields, &field);)
		if (field.id == OTLP_SAMPLE_TIMES)
			time_count += field.type == WIRE_BYTES ? field.bytes.size / sizeof(uint64_t) : 1;
	return replay->numbers.count ? sum : time_count;
}

static void replay_sample(struct replay *replay, struct span sample, const char *name, const char *unit)
{
	struct dictionary *dictionary = &replay->dictionary;
	pc_value other;
	pc_sample_event event = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, 0), .pid = replay->pid,
	                         .values = &other};
	sample_add_value(&event, &other, value_in_our_units(name, unit, amount_of(replay, sample)));
	const char *thread_name = NULL;
	replay->labels.count = 0;
	message_numbers(sample, OTLP_SAMPLE_ATTRIBUTES, &replay->numbers);
	vec_each (row, &replay->numbers) {
		pc_label label =
			dictionary_attribute(dictionary, dictionary_row(dictionary, OTLP_TABLE_ATTRIBUTES, *row), true);
		if (text_equal(label.key, OTLP_KEY_TID))
			event.tid = (uint64_t)label.number;
		else if (text_equal(label.key, OTLP_KEY_THREAD))
			thread_name = label.text;
		else
			keep_label(replay, label);
	}
	dictionary_stack(dictionary, message_field(sample, OTLP_SAMPLE_STACK).number, &replay->frames);
	event.frames = replay->frames.items;
	event.frame_count = (uint32_t)replay->frames.count;
	event.labels = replay->labels.items;
	event.label_count = (uint16_t)replay->labels.count;
	sample_flag_truncated_root(&event);
	if (thread_name)
		emit_thread_name(dictionary->sink, event.pid, event.tid, thread_name);
	if (!dictionary->fault)
		dictionary->sink->emit(dictionary->sink, &event.header);
}

// Every profile of ours points to the same ones.
static void read_comments(struct replay *replay, struct span profile)
{
	struct dictionary *dictionary = &replay->dictionary;
	message_numbers(profile, OTLP_PROFILE_ATTRIBUTES, &replay->numbers);
	vec_each (row, &replay->numbers) {
		struct span attribute = dictionary_row(dictionary, OTLP_TABLE_ATTRIBUTES, *row);
		if (replay->has_comments ||
		    !text_equal(dictionary_string(dictionary, message_field(attribute, OTLP_ATTRIBUTE_KEY).number),
		                OTLP_KEY_COMMENTS))
			continue;
		replay->has_comments = true;
		struct span array =
			message_field(message_field(attribute, OTLP_ATTRIBUTE_VALUE).bytes, OTLP_ANY_ARRAY).bytes;
		each_message (value, array, OTLP_ARRAY_VALUES)
			comment_reader_take(&dictionary->comments,
			                    dictionary_text(dictionary, message_field(value.bytes, OTLP_ANY_TEXT).bytes));
	}
}

static void replay_profile(struct replay *replay, struct span profile)
{
	struct dictionary *dictionary = &replay->dictionary;
	read_comments(replay, profile);
	struct span type = message_field(profile, OTLP_PROFILE_SAMPLE_TYPE).bytes,
				period_type = message_field(profile, OTLP_PROFILE_PERIOD_TYPE).bytes;
	const char *name = dictionary_string_in(dictionary, type, OTLP_VALUE_TYPE_NAME),
			   *unit = dictionary_string_in(dictionary, type, OTLP_VALUE_TYPE_UNIT);
	pc_value_info period = {0, (int64_t)message_field(profile, OTLP_PROFILE_PERIOD).number,
	                        dictionary_string_in(dictionary, period_type, OTLP_VALUE_TYPE_NAME),
	                        dictionary_string_in(dictionary, period_type, OTLP_VALUE_TYPE_UNIT)};
	pc_value value = value_in_our_units(name, unit, 0);
	if (texts_find(&replay->described, value.name) == NO_ROW)
		comment_reader_describe(&dictionary->comments, value.name, value.unit, period);
	text_table_add(&replay->described, value.name);
	pc_run_event *run = &replay->run;
	run->default_value = run->default_value ? run->default_value : value.name;
	run->unix_time_ns =
		run->unix_time_ns ? run->unix_time_ns : message_field(profile, OTLP_PROFILE_TIME).number;
	run->duration_ns = MAX(run->duration_ns, message_field(profile, OTLP_PROFILE_DURATION).number);
	run->interval_ns =
		run->interval_ns ? run->interval_ns : (uint64_t)period.period * unit_ns(period.period_unit);
	each_message (sample, profile, OTLP_PROFILE_SAMPLES)
		if (!dictionary->fault)
			replay_sample(replay, sample.bytes, name, unit);
}

static void replay_resource(struct replay *replay, struct span resource)
{
	pc_sink *sink = replay->dictionary.sink;
	pc_process_event process = {PC_EVENT(pc_process_event, PC_EVENT_PROCESS, 0), PC_CHANGE_START};
	replay->labels.count = 0;
	each_message (attribute, resource, OTLP_RESOURCE_ATTRIBUTES) {
		pc_label label = dictionary_attribute(&replay->dictionary, attribute.bytes, false);
		if (text_equal(label.key, OTLP_KEY_PID))
			process.pid = (uint64_t)MAX(label.number, 0);
		else if (text_equal(label.key, OTLP_KEY_PROCESS))
			process.name = label.text;
		else if (!text_equal(label.key, OTLP_KEY_SERVICE) || !label.text ||
		         !text_starts_with(label.text, OTLP_UNKNOWN_SERVICE))
			keep_label(replay, label);
	}
	replay->pid = process.pid;
	sink->emit(sink, &process.header);
	sink->emit(sink, &(pc_labels_event){PC_EVENT(pc_labels_event, PC_EVENT_LABELS, 0), process.pid,
	                                    replay->labels.items, replay->labels.count}
	                      .header);
}

static void replay_scope(struct replay *replay, struct span scope)
{
	each_message (attribute, message_field(scope, OTLP_SCOPE_PROFILES_SCOPE).bytes, OTLP_SCOPE_ATTRIBUTES) {
		pc_label label = dictionary_attribute(&replay->dictionary, attribute.bytes, false);
		if (text_equal(label.key, OTLP_KEY_DEFAULT_VALUE))
			replay->run.default_value = label.text;
	}
	each_message (profile, scope, OTLP_SCOPE_PROFILES_PROFILES)
		replay_profile(replay, profile.bytes);
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	struct span data;
	if (!input->map(input, &data.data, &data.size, error))
		return false;
	SCOPED(replay) replay = {{sink, {sink}}, .run = {PC_EVENT(pc_run_event, PC_EVENT_RUN, 0)}};
	dictionary_read(&replay.dictionary, data);
	emit_no_timeline(sink, 0);
	each_message (resource, data, OTLP_DATA_RESOURCE_PROFILES) {
		replay_resource(&replay, message_field(resource.bytes, OTLP_RESOURCE_PROFILES_RESOURCE).bytes);
		each_message (scope, resource.bytes, OTLP_RESOURCE_PROFILES_SCOPES)
			replay_scope(&replay, scope.bytes);
	}
	replay.run.title = replay.dictionary.comments.title;
	sink->emit(sink, &replay.run.header);
	return !replay.dictionary.fault ||
	       fail(error, "this OTLP profile is damaged, and needs to be copied or recorded again: %s",
	            replay.dictionary.fault);
}

// Moves into the first field, if that is a message with this id. It may run past the end of the head.
static bool enter(struct cursor *cursor, enum otlp_field id)
{
	return cursor_uleb(cursor) == ((uint64_t)id << 3 | WIRE_BYTES) && cursor_uleb(cursor) && !cursor->failed;
}

// The format has no magic number. A resource's first attribute lies four messages deep, and has a plain key.
static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	struct cursor cursor = cursor_of((struct span){head, length});
	struct field key;
	if (!enter(&cursor, OTLP_DATA_RESOURCE_PROFILES) || !enter(&cursor, OTLP_RESOURCE_PROFILES_RESOURCE) ||
	    !enter(&cursor, OTLP_RESOURCE_ATTRIBUTES) || !field_next(&cursor, &key))
		return PC_CONFIDENCE_NONE;
	return key.id == OTLP_ATTRIBUTE_KEY && key.bytes.size && enter(&cursor, OTLP_ATTRIBUTE_VALUE)
	           ? PC_CONFIDENCE_LIKELY + 10
	           : PC_CONFIDENCE_NONE;
}

DEFINE_IMPORTER(probe, import, .name = "import-otlp", .summary = "Reads OpenTelemetry's profiles")
