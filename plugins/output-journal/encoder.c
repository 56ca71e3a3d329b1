#include "encoder.h"

#include "journal/journal.h"

enum {
	MAX_TEXT_SIZE = 64 * 1024,
	MAX_CONTENTS_SIZE = 4 << 20,
	MAX_REMEMBERED_MODULES = 16 * 1024,
	MAX_REMEMBERED_LOCATIONS = 256 * 1024
};

static void add_number(struct buffer *body, uint64_t number)
{
	buffer_add_uleb(body, number);
}

static void add_signed(struct buffer *body, int64_t number)
{
	buffer_add_uleb(body, zigzag_encode(number));
}

static void add_text(struct buffer *body, const char *text)
{
	size_t length = text ? strnlen(text, MAX_TEXT_SIZE) : 0;
	add_number(body, text ? length + 1 : 0);
	if (text) {
		buffer_add(body, text, length);
		buffer_add_char(body, '\0');
	}
}

static void end_record(struct encoder *encoder, enum record_type type)
{
	add_number(&encoder->records, type);
	add_number(&encoder->records, encoder->body.size);
	buffer_add(&encoder->records, encoder->body.data, encoder->body.size);
	buffer_cut(&encoder->body, 0);
}

// Code such as the vDSO's is in no file, so no other machine could find it.
static struct span contents_to_keep(const pc_host *host, const pc_module *module)
{
	struct span contents = {0};
	if (module->path && module->path[0] == '[')
		contents.data = host->module_contents(host, module, &contents.size);
	return contents.data && contents.size <= MAX_CONTENTS_SIZE ? contents : (struct span){0};
}

static void define_module(struct encoder *encoder, const pc_module *module)
{
	if (!module || map_find(&encoder->modules, module->id))
		return;
	// A module may be defined again, which keeps memory flat in a run without end.
	if (encoder->modules.count == MAX_REMEMBERED_MODULES)
		map_deinit(&encoder->modules);
	map_insert(&encoder->modules, module->id);

	struct buffer *body = &encoder->body;
	add_number(body, module->id + 1);
	add_number(body, module->kind);
	const char *texts[] = {module->path,    module->name,     module->format,     module->arch,
	                       module->code_id, module->debug_id, module->debug_path, module->file_key};
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		add_text(body, texts[i]);
	add_number(body, module->image_base);
	add_number(body, module->pid);
	struct span contents = contents_to_keep(encoder->host, module);
	add_number(body, contents.size);
	buffer_add(body, contents.data, contents.size);
	end_record(encoder, RECORD_MODULE);
}

static void add_module(struct buffer *body, const pc_module *module)
{
	add_number(body, module ? module->id + 1 : 0);
}

static void define_location(struct encoder *encoder, const pc_location *location)
{
	struct map_slot *slot = map_insert(&encoder->locations, location->id);
	if (slot->number)
		return;
	slot->number = ++encoder->location_count;
	define_module(encoder, location->module);

	struct buffer *body = &encoder->body;
	add_number(body, location->flags);
	add_module(body, location->module);
	add_number(body, location->rel_addr);
	add_number(body, location->function_start);
	add_number(body, location->function_size);
	add_number(body, location->category);
	add_number(body, location->symbol_count);
	for (uint32_t i = 0; i < location->symbol_count; i++) {
		const pc_symbol *symbol = &location->symbols[i];
		add_text(body, symbol->name);
		add_text(body, symbol->linkage_name);
		add_text(body, symbol->file);
		add_number(body, symbol->line);
		add_number(body, symbol->function_line);
	}
	if (location->language)
		add_text(body, location->language);
	end_record(encoder, RECORD_LOCATION);
}

static void define_what_is_used(struct encoder *encoder, const pc_event *event)
{
	if (event->type == PC_EVENT_MAPPING)
		define_module(encoder, ((const pc_mapping_event *)event)->module);
	if (encoder->locations.count > MAX_REMEMBERED_LOCATIONS)
		map_deinit(&encoder->locations);
	const pc_sample_event *sample = (const pc_sample_event *)event;
	for (uint32_t i = 0; event->type == PC_EVENT_SAMPLE && i < sample->frame_count; i++)
		if (sample->frames[i].kind == PC_FRAME_LOCATION)
			define_location(encoder, sample->frames[i].location);
}

static void add_run(struct buffer *body, const pc_run_event *run)
{
	add_number(body, run->flags);
	add_number(body, run->unix_time_ns);
	add_number(body, run->duration_ns);
	add_number(body, run->interval_ns);
	add_text(body, run->title);
	add_text(body, run->default_value);
}

static void add_metadata(struct buffer *body, const pc_metadata_event *metadata)
{
	add_text(body, metadata->key);
	add_text(body, metadata->value);
}

static void add_process(struct buffer *body, const pc_process_event *process)
{
	add_number(body, process->change);
	add_number(body, process->pid);
	add_number(body, process->parent_pid);
	add_text(body, process->name);
	add_text(body, process->arguments);
}

static void add_thread(struct buffer *body, const pc_thread_event *thread)
{
	add_number(body, thread->change);
	add_number(body, thread->pid);
	add_number(body, thread->tid);
	add_text(body, thread->name);
}

static void add_mapping(struct buffer *body, const pc_mapping_event *mapping)
{
	add_number(body, mapping->flags);
	add_number(body, mapping->pid);
	add_number(body, mapping->start);
	add_number(body, mapping->end);
	add_number(body, mapping->rel_addr);
	add_module(body, mapping->module);
}

static void add_frames(struct encoder *encoder, const pc_sample_event *sample)
{
	struct buffer *body = &encoder->body;
	add_number(body, sample->frame_count);
	uint64_t previous = 0;
	for (uint32_t i = 0; i < sample->frame_count; i++) {
		const pc_frame *frame = &sample->frames[i];
		add_number(body, frame->kind);
		if (frame->kind == PC_FRAME_LOCATION) {
			add_number(body, map_find(&encoder->locations, frame->location->id)->number);
		} else {
			add_signed(body, (int64_t)(frame->abs_addr - previous));
			previous = frame->abs_addr;
		}
	}
}

static void add_labels(struct buffer *body, const pc_label *labels, uint64_t count)
{
	add_number(body, count);
	for (uint64_t i = 0; i < count; i++) {
		add_text(body, labels[i].key);
		add_text(body, labels[i].text);
		add_text(body, labels[i].unit);
		add_signed(body, labels[i].number);
	}
}

static void add_sample(struct encoder *encoder, const pc_sample_event *sample)
{
	struct buffer *body = &encoder->body;
	add_number(body, sample->flags);
	add_number(body, sample->cpu);
	add_number(body, sample->pid);
	add_number(body, sample->tid);
	add_signed(body, sample->count);
	add_signed(body, sample->cpu_ns);
	add_signed(body, sample->off_cpu_ns);
	add_frames(encoder, sample);
	add_number(body, sample->value_count);
	for (uint32_t i = 0; i < sample->value_count; i++) {
		add_text(body, sample->values[i].name);
		add_text(body, sample->values[i].unit);
		add_signed(body, sample->values[i].amount);
	}
	add_labels(body, sample->labels, sample->label_count);
	if (sample->held_address)
		add_number(body, sample->held_address);
}

static void add_marker(struct buffer *body, const pc_marker_event *marker)
{
	add_number(body, marker->pid);
	add_number(body, marker->tid);
	add_number(body, marker->start_ns);
	add_number(body, marker->end_ns);
	add_text(body, marker->name);
	add_text(body, marker->text);
}

static void add_counter(struct buffer *body, const pc_counter_event *counter)
{
	add_number(body, counter->pid);
	add_text(body, counter->name);
	add_text(body, counter->unit);
	add_signed(body, counter->level);
}

static void add_lost(struct buffer *body, const pc_lost_event *lost)
{
	add_number(body, lost->count);
	add_text(body, lost->reason ? lost->reason : "no reason was given");
}

static void add_note(struct buffer *body, const pc_note_event *note)
{
	add_text(body, note->text);
	if (note->kind)
		add_text(body, note->kind);
}

static void add_value(struct buffer *body, const pc_value_event *value)
{
	add_text(body, value->name);
	add_text(body, value->unit);
	add_number(body, value->info.flags);
	add_signed(body, value->info.period);
	add_text(body, value->info.period_name);
	add_text(body, value->info.period_unit);
}

static void add_release(struct buffer *body, const pc_release_event *release)
{
	add_number(body, release->pid);
	add_number(body, release->held_address);
}

static void add_process_labels(struct buffer *body, const pc_labels_event *event)
{
	add_number(body, event->pid);
	add_labels(body, event->labels, event->label_count);
}

// Returns the record's type, or 0 for an event that the format does not have.
static enum record_type add_fields(struct encoder *encoder, const pc_event *event)
{
	struct buffer *body = &encoder->body;
	const void *fields = event;
	switch (event->type) {
	case PC_EVENT_RUN:
		add_run(body, fields);
		return RECORD_RUN;
	case PC_EVENT_METADATA:
		add_metadata(body, fields);
		return RECORD_METADATA;
	case PC_EVENT_NOTE:
		add_note(body, fields);
		return RECORD_NOTE;
	case PC_EVENT_PROCESS:
		add_process(body, fields);
		return RECORD_PROCESS;
	case PC_EVENT_THREAD:
		add_thread(body, fields);
		return RECORD_THREAD;
	case PC_EVENT_MAPPING:
		add_mapping(body, fields);
		return RECORD_MAPPING;
	case PC_EVENT_SAMPLE:
		add_sample(encoder, fields);
		return RECORD_SAMPLE;
	case PC_EVENT_MARKER:
		add_marker(body, fields);
		return RECORD_MARKER;
	case PC_EVENT_COUNTER:
		add_counter(body, fields);
		return RECORD_COUNTER;
	case PC_EVENT_LOST:
		add_lost(body, fields);
		return RECORD_LOST;
	case PC_EVENT_VALUE:
		add_value(body, fields);
		return RECORD_VALUE;
	case PC_EVENT_RELEASE:
		add_release(body, fields);
		return RECORD_RELEASE;
	case PC_EVENT_LABELS:
		add_process_labels(body, fields);
		return RECORD_LABELS;
	default:
		return 0;
	}
}

void encoder_add(struct encoder *encoder, const pc_event *event)
{
	define_what_is_used(encoder, event);
	add_number(&encoder->body, event->time_ns);
	enum record_type type = add_fields(encoder, event);
	if (type)
		end_record(encoder, type);
	buffer_cut(&encoder->body, 0);
}

void encoder_end(struct encoder *encoder)
{
	end_record(encoder, RECORD_END);
}

void encoder_deinit(struct encoder *encoder)
{
	buffer_deinit(&encoder->records);
	buffer_deinit(&encoder->body);
	map_deinit(&encoder->modules);
	map_deinit(&encoder->locations);
}
