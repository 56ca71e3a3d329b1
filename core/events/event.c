#include "event.h"

#include "catalog/sized.h"
#include "code/locations.h"

static const uint32_t sizes[] = {
	[PC_EVENT_RUN] = sizeof(pc_run_event),         [PC_EVENT_METADATA] = sizeof(pc_metadata_event),
	[PC_EVENT_NOTE] = sizeof(pc_note_event),       [PC_EVENT_PROCESS] = sizeof(pc_process_event),
	[PC_EVENT_THREAD] = sizeof(pc_thread_event),   [PC_EVENT_MAPPING] = sizeof(pc_mapping_event),
	[PC_EVENT_SAMPLE] = sizeof(pc_sample_event),   [PC_EVENT_MARKER] = sizeof(pc_marker_event),
	[PC_EVENT_COUNTER] = sizeof(pc_counter_event), [PC_EVENT_LOST] = sizeof(pc_lost_event),
	[PC_EVENT_VALUE] = sizeof(pc_value_event),     [PC_EVENT_RELEASE] = sizeof(pc_release_event),
	[PC_EVENT_LABELS] = sizeof(pc_labels_event),
};

static const char *labels_fault(const pc_label *labels, uint64_t count)
{
	if ((count && !labels) || count > UINT16_MAX)
		return "an event counts labels that it does not point to";
	for (size_t i = 0; i < count; i++)
		if (!labels[i].key)
			return "a label has no key";
	return NULL;
}

static const char *sample_fault(const pc_sample_event *sample)
{
	if ((sample->frame_count && !sample->frames) || (sample->value_count && !sample->values))
		return "a sample counts frames or values that it does not point to";
	if (sample->frame_count > PC_MAX_FRAMES)
		return "a sample has more than PC_MAX_FRAMES frames";
	for (const pc_frame *frame = sample->frames; frame && frame < sample->frames + sample->frame_count;
	     frame++)
		if (frame->kind > PC_FRAME_LOCATION || (frame->kind == PC_FRAME_LOCATION && !frame->location))
			return "a frame has an unknown kind or no location";
	for (size_t i = 0; i < sample->value_count; i++)
		if (!sample->values[i].name || !sample->values[i].unit)
			return "a value has no name or no unit";
	return labels_fault(sample->labels, sample->label_count);
}

const char *event_fault(const union event *event)
{
	switch (event->header.type) {
	case PC_EVENT_METADATA:
		return event->metadata.key && event->metadata.value ? NULL : "metadata has no key or no value";
	case PC_EVENT_NOTE:
		return event->note.text ? NULL : "a note has no text";
	case PC_EVENT_PROCESS:
		return event->process.change <= PC_CHANGE_EXEC && event->process.pid != PC_ALL_PROCESSES
		           ? NULL
		           : "a process has an unknown change or no pid";
	case PC_EVENT_THREAD:
		return event->thread.change <= PC_CHANGE_END ? NULL : "a thread has an unknown change";
	case PC_EVENT_MAPPING:
		return event->mapping.start < event->mapping.end ? NULL : "a mapping does not end after its start";
	case PC_EVENT_SAMPLE:
		return sample_fault(&event->sample);
	case PC_EVENT_MARKER:
		return event->marker.name && event->marker.start_ns <= event->marker.end_ns
		           ? NULL
		           : "a marker has no name or ends before its start";
	case PC_EVENT_COUNTER:
		return event->counter.name && event->counter.unit ? NULL : "a counter has no name or no unit";
	case PC_EVENT_VALUE:
		return event->value.name && event->value.unit ? NULL : "a value has no name or no unit";
	case PC_EVENT_LABELS:
		return labels_fault(event->labels.labels, event->labels.label_count);
	default:
		return NULL;
	}
}

const char *event_take(union event *event, const pc_event *given)
{
	if (!given || given->size <= sizeof(pc_event))
		return "an event's size is not set";
	if (given->type >= COUNT_OF(sizes) || !sizes[given->type])
		return "an event is of a type that this profcore does not know";
	sized_copy(event, sizes[given->type], given, given->size);
	event->header.size = sizes[given->type];
	return event_fault(event);
}

// The same walk first measures, with no room, and then copies.
struct packer {
	uint8_t *room;
	size_t size;
};

static void *pack_bytes(struct packer *packer, const void *bytes, size_t size)
{
	void *copy = packer->room && size ? memcpy(packer->room + packer->size, bytes, size) : (void *)bytes;
	packer->size += ALIGN_UP(size, 8);
	return copy;
}

static void pack_text(struct packer *packer, const char **text)
{
	const char *copy = *text ? pack_bytes(packer, *text, strlen(*text) + 1) : NULL;
	if (packer->room)
		*text = copy;
}

static void pack_labels(struct packer *packer, const pc_label **labels, size_t count)
{
	pc_label *copies = pack_bytes(packer, *labels, count * sizeof *copies);
	for (size_t i = 0; i < count; i++) {
		pack_text(packer, &copies[i].key);
		pack_text(packer, &copies[i].text);
		pack_text(packer, &copies[i].unit);
	}
	if (packer->room)
		*labels = copies;
}

static void pack_sample(struct packer *packer, pc_sample_event *sample)
{
	const pc_frame *frames = pack_bytes(packer, sample->frames, sample->frame_count * sizeof *frames);
	pc_value *values = pack_bytes(packer, sample->values, sample->value_count * sizeof *values);
	for (size_t i = 0; i < sample->value_count; i++) {
		pack_text(packer, &values[i].name);
		pack_text(packer, &values[i].unit);
	}
	pack_labels(packer, &sample->labels, sample->label_count);
	if (packer->room) {
		sample->frames = frames;
		sample->values = values;
	}
}

static size_t pack(const union event *original, void *room)
{
	struct packer packer = {room};
	union event *event = pack_bytes(&packer, original, original->header.size);
	switch (event->header.type) {
	case PC_EVENT_RUN:
		pack_text(&packer, &event->run.title);
		pack_text(&packer, &event->run.default_value);
		break;
	case PC_EVENT_METADATA:
		pack_text(&packer, &event->metadata.key);
		pack_text(&packer, &event->metadata.value);
		break;
	case PC_EVENT_NOTE:
		pack_text(&packer, &event->note.text);
		pack_text(&packer, &event->note.kind);
		break;
	case PC_EVENT_PROCESS:
		pack_text(&packer, &event->process.name);
		pack_text(&packer, &event->process.arguments);
		break;
	case PC_EVENT_THREAD:
		pack_text(&packer, &event->thread.name);
		break;
	case PC_EVENT_SAMPLE:
		pack_sample(&packer, &event->sample);
		break;
	case PC_EVENT_MARKER:
		pack_text(&packer, &event->marker.name);
		pack_text(&packer, &event->marker.text);
		break;
	case PC_EVENT_COUNTER:
		pack_text(&packer, &event->counter.name);
		pack_text(&packer, &event->counter.unit);
		break;
	case PC_EVENT_LOST:
		pack_text(&packer, &event->lost.reason);
		break;
	case PC_EVENT_VALUE:
		pack_text(&packer, &event->value.name);
		pack_text(&packer, &event->value.unit);
		pack_text(&packer, &event->value.info.period_name);
		pack_text(&packer, &event->value.info.period_unit);
		break;
	case PC_EVENT_LABELS:
		pack_labels(&packer, &event->labels.labels, event->labels.label_count);
		break;
	default:
		break;
	}
	return packer.size;
}

size_t event_packed_size(const union event *event)
{
	return pack(event, NULL);
}

void event_pack(const union event *event, void *room)
{
	pack(event, room);
}

static void visit_locations(const union event *event, void (*visit)(const pc_location *location))
{
	for (size_t i = 0; event->header.type == PC_EVENT_SAMPLE && i < event->sample.frame_count; i++)
		if (event->sample.frames[i].kind == PC_FRAME_LOCATION)
			visit(event->sample.frames[i].location);
}

union event *event_copy(const union event *event)
{
	size_t size = event_packed_size(event);
	union event *copy = mem_alloc(1, MAX(size, sizeof *copy));
	event_pack(event, copy);
	visit_locations(copy, location_hold);
	return copy;
}

void event_destroy(union event *copy)
{
	if (copy)
		visit_locations(copy, location_release);
	free(copy);
}
