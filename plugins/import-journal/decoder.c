// Fields are read one statement at a time, since C leaves the order within an initializer open.
#include "decoder.h"

#include "base/cursor.h"
#include "journal/journal.h"
#include "roundtrip/roundtrip.h"

// A module, and the copy of its record that it points into.
struct module {
	pc_module description;
	uint8_t record[];
};

union event {
	pc_event header;
	pc_run_event run;
	pc_metadata_event metadata;
	pc_note_event note;
	pc_process_event process;
	pc_thread_event thread;
	pc_mapping_event mapping;
	pc_sample_event sample;
	pc_marker_event marker;
	pc_counter_event counter;
	pc_lost_event lost;
	pc_value_event value;
	pc_release_event release;
	pc_labels_event labels;
};

static uint64_t read_bounded(struct cursor *body, uint64_t maximum)
{
	uint64_t number = cursor_uleb(body);
	if (number > maximum)
		cursor_fail(body);
	return body->failed ? 0 : number;
}

static uint32_t read_u32(struct cursor *body)
{
	return (uint32_t)read_bounded(body, UINT32_MAX);
}

// Of items that take at least a byte each.
static size_t read_count(struct cursor *body, size_t maximum)
{
	return (size_t)read_bounded(body, MIN(maximum, cursor_left(body)));
}

static int64_t read_signed(struct cursor *body)
{
	return zigzag_decode(cursor_uleb(body));
}

static const char *read_optional_text(struct cursor *body)
{
	struct span bytes = cursor_span(body, cursor_uleb(body));
	const char *text = bytes.data ? span_text(bytes, 0) : NULL;
	if (bytes.size && !text)
		cursor_fail(body);
	return text;
}

static const char *read_text(struct cursor *body)
{
	const char *text = read_optional_text(body);
	if (!text)
		cursor_fail(body);
	return text;
}

static const pc_module *read_module(const struct decoder *decoder, struct cursor *body)
{
	uint64_t number = cursor_uleb(body);
	const struct module *module = number ? map_pointer(&decoder->modules, number) : NULL;
	if (number && !module)
		cursor_fail(body);
	return module ? &module->description : NULL;
}

static bool define_module(struct decoder *decoder, struct span record)
{
	struct module *copy = mem_alloc(1, sizeof *copy + record.size);
	copy_bytes(copy->record, record.data, record.size);
	struct cursor body = cursor_of((struct span){copy->record, record.size});
	struct map_slot *slot = map_insert(&decoder->modules, cursor_uleb(&body));
	free(slot->pointer);
	slot->pointer = copy;

	pc_module *module = &copy->description;
	module->size = sizeof *module;
	module->kind = read_u32(&body);
	const char **texts[] = {&module->path,    &module->name,     &module->format,     &module->arch,
	                        &module->code_id, &module->debug_id, &module->debug_path, &module->file_key};
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		*texts[i] = read_optional_text(&body);
	module->image_base = cursor_uleb(&body);
	module->pid = cursor_uleb(&body);
	struct span contents = cursor_span(&body, cursor_uleb(&body));
	module->contents = contents.size ? contents.data : NULL;
	module->contents_size = contents.size;
	return !body.failed;
}

static bool define_location(struct decoder *decoder, struct cursor *body)
{
	pc_location location = {sizeof location};
	location.flags = read_u32(body);
	location.module = read_module(decoder, body);
	location.rel_addr = cursor_uleb(body);
	location.function_start = cursor_uleb(body);
	location.function_size = cursor_uleb(body);
	location.category = read_u32(body);
	location.symbol_count = (uint32_t)read_count(body, UINT16_MAX);
	vec_resize(&decoder->symbols, location.symbol_count);
	vec_each (symbol, &decoder->symbols) {
		symbol->name = read_optional_text(body);
		symbol->linkage_name = read_optional_text(body);
		symbol->file = read_optional_text(body);
		symbol->line = read_u32(body);
		symbol->function_line = read_u32(body);
	}
	location.symbols = decoder->symbols.items;
	location.language = cursor_left(body) ? read_optional_text(body) : NULL;
	if (!body->failed)
		vec_push(&decoder->locations, decoder->sink->intern_location(decoder->sink, &location));
	return !body->failed;
}

static pc_run_event read_run(struct cursor *body)
{
	pc_run_event run = {PC_EVENT(pc_run_event, PC_EVENT_RUN, 0)};
	run.flags = cursor_uleb(body);
	run.unix_time_ns = cursor_uleb(body);
	run.duration_ns = cursor_uleb(body);
	run.interval_ns = cursor_uleb(body);
	run.title = read_optional_text(body);
	run.default_value = read_optional_text(body);
	return run;
}

static pc_metadata_event read_metadata(struct cursor *body)
{
	pc_metadata_event metadata = {PC_EVENT(pc_metadata_event, PC_EVENT_METADATA, 0)};
	metadata.key = read_text(body);
	metadata.value = read_text(body);
	return metadata;
}

static pc_process_event read_process(struct cursor *body)
{
	pc_process_event process = {PC_EVENT(pc_process_event, PC_EVENT_PROCESS, 0)};
	process.change = cursor_uleb(body);
	process.pid = cursor_uleb(body);
	process.parent_pid = cursor_uleb(body);
	process.name = read_optional_text(body);
	process.arguments = read_optional_text(body);
	return process;
}

static pc_thread_event read_thread(struct cursor *body)
{
	pc_thread_event thread = {PC_EVENT(pc_thread_event, PC_EVENT_THREAD, 0)};
	thread.change = cursor_uleb(body);
	thread.pid = cursor_uleb(body);
	thread.tid = cursor_uleb(body);
	thread.name = read_optional_text(body);
	return thread;
}

static pc_mapping_event read_mapping(const struct decoder *decoder, struct cursor *body)
{
	pc_mapping_event mapping = {PC_EVENT(pc_mapping_event, PC_EVENT_MAPPING, 0)};
	mapping.flags = cursor_uleb(body);
	mapping.pid = cursor_uleb(body);
	mapping.start = cursor_uleb(body);
	mapping.end = cursor_uleb(body);
	mapping.rel_addr = cursor_uleb(body);
	mapping.module = read_module(decoder, body);
	return mapping;
}

static void read_frames(struct decoder *decoder, struct cursor *body, pc_sample_event *sample)
{
	sample->frame_count = (uint32_t)read_count(body, PC_MAX_FRAMES);
	vec_resize(&decoder->frames, sample->frame_count);
	sample->frames = decoder->frames.items;
	uint64_t address = 0;
	vec_each (frame, &decoder->frames) {
		frame->kind = read_bounded(body, PC_FRAME_LOCATION);
		if (frame->kind != PC_FRAME_LOCATION) {
			frame->abs_addr = address += (uint64_t)read_signed(body);
			continue;
		}
		uint64_t number = read_bounded(body, decoder->locations.count);
		if (number)
			frame->location = decoder->locations.items[number - 1];
		else
			cursor_fail(body);
	}
}

// Into decoder->labels. Returns how many.
static uint16_t read_labels(struct decoder *decoder, struct cursor *body)
{
	size_t count = read_count(body, UINT16_MAX);
	vec_resize(&decoder->labels, count);
	vec_each (label, &decoder->labels) {
		label->key = read_text(body);
		label->text = read_optional_text(body);
		label->unit = read_optional_text(body);
		label->number = read_signed(body);
	}
	return (uint16_t)count;
}

static pc_sample_event read_sample(struct decoder *decoder, struct cursor *body)
{
	pc_sample_event sample = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, 0)};
	sample.flags = read_u32(body);
	sample.cpu = read_u32(body);
	sample.pid = cursor_uleb(body);
	sample.tid = cursor_uleb(body);
	sample.count = read_signed(body);
	sample.cpu_ns = read_signed(body);
	sample.off_cpu_ns = read_signed(body);
	read_frames(decoder, body, &sample);
	sample.value_count = (uint16_t)read_count(body, UINT16_MAX);
	vec_resize(&decoder->values, sample.value_count);
	vec_each (value, &decoder->values) {
		value->name = read_text(body);
		value->unit = read_text(body);
		value->amount = read_signed(body);
	}
	sample.label_count = read_labels(decoder, body);
	sample.held_address = cursor_left(body) ? cursor_uleb(body) : 0;
	sample.values = decoder->values.items;
	sample.labels = decoder->labels.items;
	decoder->sample_count += !body->failed;
	return sample;
}

static pc_marker_event read_marker(struct cursor *body)
{
	pc_marker_event marker = {PC_EVENT(pc_marker_event, PC_EVENT_MARKER, 0)};
	marker.pid = cursor_uleb(body);
	marker.tid = cursor_uleb(body);
	marker.start_ns = cursor_uleb(body);
	marker.end_ns = cursor_uleb(body);
	marker.name = read_text(body);
	marker.text = read_optional_text(body);
	return marker;
}

static pc_counter_event read_counter(struct cursor *body)
{
	pc_counter_event counter = {PC_EVENT(pc_counter_event, PC_EVENT_COUNTER, 0)};
	counter.pid = cursor_uleb(body);
	counter.name = read_text(body);
	counter.unit = read_text(body);
	counter.level = read_signed(body);
	return counter;
}

static pc_lost_event read_lost(struct cursor *body)
{
	pc_lost_event lost = {PC_EVENT(pc_lost_event, PC_EVENT_LOST, 0)};
	lost.count = cursor_uleb(body);
	lost.reason = read_text(body);
	return lost;
}

static pc_note_event read_note(struct cursor *body)
{
	pc_note_event note = {PC_EVENT(pc_note_event, PC_EVENT_NOTE, 0), read_text(body)};
	note.kind = cursor_left(body) ? read_optional_text(body)
	            : note.text       ? note_kind_by_text(note.text)
	                              : NULL;
	return note;
}

static pc_value_event read_value(struct cursor *body)
{
	pc_value_event value = {PC_EVENT(pc_value_event, PC_EVENT_VALUE, 0)};
	value.name = read_text(body);
	value.unit = read_text(body);
	value.info.flags = cursor_uleb(body);
	value.info.period = read_signed(body);
	value.info.period_name = read_optional_text(body);
	value.info.period_unit = read_optional_text(body);
	return value;
}

static pc_release_event read_release(struct cursor *body)
{
	pc_release_event release = {PC_EVENT(pc_release_event, PC_EVENT_RELEASE, 0)};
	release.pid = cursor_uleb(body);
	release.held_address = cursor_uleb(body);
	return release;
}

static pc_labels_event read_process_labels(struct decoder *decoder, struct cursor *body)
{
	pc_labels_event event = {PC_EVENT(pc_labels_event, PC_EVENT_LABELS, 0)};
	event.pid = cursor_uleb(body);
	event.label_count = read_labels(decoder, body);
	event.labels = decoder->labels.items;
	return event;
}

static bool replay_event(struct decoder *decoder, uint64_t type, struct cursor *body)
{
	uint64_t time_ns = cursor_uleb(body);
	union event event;
	switch (type) {
	case RECORD_RUN:
		event.run = read_run(body);
		break;
	case RECORD_METADATA:
		event.metadata = read_metadata(body);
		break;
	case RECORD_NOTE:
		event.note = read_note(body);
		break;
	case RECORD_PROCESS:
		event.process = read_process(body);
		break;
	case RECORD_THREAD:
		event.thread = read_thread(body);
		break;
	case RECORD_MAPPING:
		event.mapping = read_mapping(decoder, body);
		break;
	case RECORD_SAMPLE:
		event.sample = read_sample(decoder, body);
		break;
	case RECORD_MARKER:
		event.marker = read_marker(body);
		break;
	case RECORD_COUNTER:
		event.counter = read_counter(body);
		break;
	case RECORD_LOST:
		event.lost = read_lost(body);
		break;
	case RECORD_VALUE:
		event.value = read_value(body);
		break;
	case RECORD_RELEASE:
		event.release = read_release(body);
		break;
	case RECORD_LABELS:
		event.labels = read_process_labels(decoder, body);
		break;
	default:
		decoder->unknown_count++;
		return true;
	}
	event.header.time_ns = time_ns;
	if (!body->failed)
		decoder->sink->emit(decoder->sink, &event.header);
	return !body->failed;
}

static bool replay_record(struct decoder *decoder, uint64_t type, struct span record)
{
	struct cursor body = cursor_of(record);
	switch (type) {
	case RECORD_MODULE:
		return define_module(decoder, record);
	case RECORD_LOCATION:
		return define_location(decoder, &body);
	case RECORD_END:
		decoder->has_ended = true;
		return true;
	default:
		return replay_event(decoder, type, &body);
	}
}

bool decoder_replay(struct decoder *decoder, struct span records)
{
	for (struct cursor cursor = cursor_of(records); cursor_left(&cursor);) {
		uint64_t type = cursor_uleb(&cursor);
		struct span record = cursor_span(&cursor, cursor_uleb(&cursor));
		if (cursor.failed || !replay_record(decoder, type, record))
			return false;
	}
	return true;
}

void decoder_deinit(struct decoder *decoder)
{
	map_each (slot, &decoder->modules)
		free(slot->pointer);
	map_deinit(&decoder->modules);
	vec_deinit(&decoder->locations);
	vec_deinit(&decoder->frames);
	vec_deinit(&decoder->values);
	vec_deinit(&decoder->labels);
	vec_deinit(&decoder->symbols);
}
