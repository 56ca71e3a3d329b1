// The values and labels that output-gecko keeps beside the format's own columns.
#include "heap/values.h"
#include "replay.h"
#include "roundtrip/roundtrip.h"

static pc_value own_value(const struct own_facts *own, size_t value, int64_t amount)
{
	return (pc_value){text_at(&own->value_names, (int64_t)value), text_at(&own->value_units, (int64_t)value),
	                  amount};
}

void add_own_value(const struct own_facts *own, size_t index, int64_t amount, pc_sample_event *sample,
                   pc_value *values)
{
	pc_value value = own_value(own, index, amount);
	if (value.name && value.unit && amount && amount != ABSENT)
		sample_add_value(sample, values, value);
}

void add_own_labels(const struct own_facts *own, int64_t set, pc_sample_event *sample)
{
	pc_label_set_row labels = own_label_set(own, set);
	if (labels.label_count) {
		sample->labels = labels.labels;
		sample->label_count = (uint16_t)labels.label_count;
	}
}

static bool is_common(pc_value value)
{
	pc_sample_event sample = {0};
	pc_value other;
	sample_add_value(&sample, &other, value);
	return !sample.value_count;
}

bool is_allocated_bytes(const struct document *document, const char *value_name)
{
	return document->has_allocations &&
	       (text_equal(value_name, HEAP_ALLOC_SPACE) || text_equal(value_name, HEAP_INUSE_SPACE));
}

bool weighs(const struct own_facts *own, const char *value_name)
{
	return text_equal(text_at(&own->value_names, own->weight_value), value_name);
}

bool weighs_waits(const struct own_facts *own)
{
	bool is_of_first_release = own->first_added_frame != ABSENT;
	return is_of_first_release || own->weight_value < 0 || weighs(own, PC_VALUE_SAMPLES) ||
	       weighs(own, PC_VALUE_CPU);
}

bool is_implied(const struct document *document, size_t value)
{
	const struct own_facts *own = &document->own;
	const char *name = own->value_names.items[value];
	if (text_equal(name, PC_VALUE_OFF_CPU))
		return weighs_waits(own);
	// Tracks with waits have no CPU time of the format's own, and a part of it would mislead.
	if (text_equal(name, PC_VALUE_CPU) && (!own->is_cut || weighs(own, PC_VALUE_SAMPLES)))
		return true;
	return own->weight_value == (int64_t)value || is_allocated_bytes(document, name);
}

static void describe_own_values(const struct document *document, pc_sink *sink)
{
	const struct own_facts *own = &document->own;
	SCOPED(buffer) dropped = {0};
	for (size_t i = 0; i < own_value_count(own); i++) {
		pc_value value = own_value(own, i, 0);
		if (!value.name || !value.unit)
			continue;
		pc_value_event event = {PC_EVENT(pc_value_event, PC_EVENT_VALUE, 0), value.name, value.unit,
		                        i < own->value_infos.count ? own->value_infos.items[i] : (pc_value_info){0}};
		if (own->is_cut && !is_implied(document, i))
			buffer_format(&dropped, "%s%s", dropped.size ? ", " : "", value.name);
		else if (!is_common(value))
			sink->emit(sink, &event.header);
	}
	if (dropped.size)
		emit_note(
			sink,
			"the Firefox Profiler dropped %s when it saved this range; to keep every value, cut the whole "
			"file with --from and --to",
			buffer_text(&dropped));
}

void describe_values(const struct document *document, pc_sink *sink)
{
	if (document->own.is_present) {
		describe_own_values(document, sink);
		return;
	}
	pc_value_event live = {
		PC_EVENT(pc_value_event, PC_EVENT_VALUE, 0), HEAP_INUSE_SPACE, "bytes", {PC_VALUE_LEVEL}};
	vec_each (track, &document->threads)
		if (has_allocations(track) && track->tables.columns[ALLOCATION_ADDRESS].count)
			sink->emit(sink, &live.header);
}
