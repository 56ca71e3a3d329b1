#include "importing/perf_events.h"

#include "lines/scan.h"

enum {
	// A whole class of tracepoints can be recorded at once, and a value costs memory in every sample.
	MAX_VALUES = 16
};

void perf_events_deinit(struct perf_events *events)
{
	vec_deinit(&events->events);
	text_table_deinit(&events->names);
}

// Takes apart PMU/EVENT,TERM=1/MODIFIERS, EVENT/TERM=1/ and EVENT:MODIFIERS, in place.
static const char *plain_name(char *name)
{
	char *open = strchr(name, '/'), *close = strrchr(name, '/');
	if (open != close) {
		size_t length = strcspn(open + 1, ",=/");
		bool is_core = text_starts_with(name, "cpu/") || text_starts_with(name, "cpu_") ||
		               text_starts_with(name, "armv") || text_starts_with(name, "apple_");
		if (is_core && length && open[1 + length] != '=') {
			name = open + 1;
			name[length] = 0;
		} else if (!is_core && open[1 + length] == '=' && !text_starts_with(open + 1, "event=") &&
		           !text_starts_with(open + 1, "config=")) {
			*open = 0;
		} else {
			close[1] = 0;
		}
	}
	scan_cut_suffix(name, ":", "ukhIGHpPSDWebRX");
	return text_equal(name, "cpu-cycles") ? "cycles" : name;
}

uint32_t perf_events_add(struct perf_events *events, const char *spelling)
{
	AUTO_FREE char *copy = text_copy(spelling);
	uint32_t index = text_table_add(&events->names, plain_name(copy));
	if (index == events->events.count) {
		const char *name = events->names.texts.items[index];
		AUTO_FREE char *wanted = text_copy(events->wanted);
		vec_push(&events->events,
		         (struct perf_event){
					 .name = name,
					 .is_clock = text_equal(name, "cpu-clock") || text_equal(name, "task-clock"),
					 .is_wanted = !wanted || text_equal(plain_name(wanted), name),
				 });
	}
	return index;
}

// Two clocks measure the same time, so only the first counts as CPU time.
static bool is_cpu_time(const struct perf_events *events, uint32_t index)
{
	for (uint32_t i = 0; i < index && events->events.items[index].is_clock; i++)
		if (events->events.items[i].is_clock && events->events.items[i].is_wanted)
			return false;
	return events->events.items[index].is_clock;
}

void perf_events_emit(struct perf_events *events, uint32_t index, uint64_t period, pc_sample_event sample,
                      const struct frame_list *frames, pc_sink *sink)
{
	struct perf_event *event = &events->events.items[index];
	event->sample_count++;
	if (!event->is_wanted)
		return;
	pc_value value = {event->name, event->is_clock ? "nanoseconds" : "count", weight_times(1, period)};
	pc_label label = {"event", event->name};
	sample.count = 1;
	sample.labels = &label;
	sample.label_count = *event->name ? 1 : 0;
	if (is_cpu_time(events, index)) {
		sample.cpu_ns = value.amount;
		event->has_periods |= period != 0;
	} else if (period && (index < MAX_VALUES || events->wanted)) {
		value.name = *event->name ? event->name : "period";
		sample.values = &value;
		sample.value_count = 1;
		event->has_periods = true;
	}
	emit_sample(sink, &sample, frames);
}

bool perf_events_finish(struct perf_events *events, pc_sink *sink, pc_error *error)
{
	SCOPED(buffer) list = {0};
	const struct perf_event *first = NULL;
	size_t sampled_count = 0, imported_count = 0;
	vec_each (event, &events->events) {
		if (!event->sample_count)
			continue;
		if (sampled_count++ < MAX_VALUES)
			buffer_format(&list, "%s%s (%" PRIu64 ")", list.size ? ", " : "", event->name,
			              event->sample_count);
		if (event->is_wanted && imported_count++ == 0)
			first = event;
	}
	buffer_add_text(&list, sampled_count > MAX_VALUES ? ", ..." : "");
	if (!first)
		return !sampled_count ||
		       fail(error, "no samples of the event %s; the file has %s", events->wanted, buffer_text(&list));
	if (first->has_periods && *first->name)
		emit_default_value(sink, first->is_clock ? PC_VALUE_CPU : first->name);
	if (imported_count > 1)
		emit_note(sink,
		          "the sample count mixes %zu events: %s. Pick one with the importer's option `event`%s",
		          imported_count, buffer_text(&list), first->has_periods ? ", or show one with --value" : "");
	return true;
}
