// The perf.data of Linux's perf and Android's simpleperf, as a file or a pipe's stream, from any machine.
#include "importing/perf_events.h"
#include "mappings.h"
#include "order.h"
#include "threads.h"

enum {
	RECORD_KSYMBOL = 17,
	MISC_LOST_TO_FILTER = 1 << 15,
	SLEEP_STATES = 0xff, // in sched_switch's prev_state; a higher bit marks preemption
};

struct importer {
	pc_sink *sink;
	struct recording recording;
	struct binaries binaries;
	struct stacks stacks;
	struct threads threads;
	struct perf_events events;
	VEC(uint32_t) kinds;       // for each of the recording's events, its index among `events`
	struct map counter_totals; // by event id
	bool has_started, counts_switches;
	uint64_t lost_records, lost_samples, throttle_count, damaged_count;
};

static void importer_deinit(struct importer *importer)
{
	recording_deinit(&importer->recording);
	binaries_deinit(&importer->binaries);
	stacks_deinit(&importer->stacks);
	threads_deinit(&importer->threads);
	perf_events_deinit(&importer->events);
	vec_deinit(&importer->kinds);
	map_deinit(&importer->counter_totals);
}

static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	const char *text = (const char *)head;
	return text_starts_with(text, "PERFILE2") || text_starts_with(text, "2ELIFREP") ||
	               text_starts_with(text, "PERFFILE")
	           ? PC_CONFIDENCE_CERTAIN
	           : PC_CONFIDENCE_NONE;
}

static uint32_t kind_of(const struct importer *importer, const struct event *event)
{
	return importer->kinds.items[event - importer->recording.events.items];
}

static const struct perf_event *describe(const struct importer *importer, const struct event *event)
{
	return &importer->events.events.items[kind_of(importer, event)];
}

static bool is_sched_switch(const struct perf_event *event)
{
	return text_equal(event->name, "sched:sched_switch");
}

// sched_switch marks waits, and counts as a sample only if nothing else does or the user asks for it.
static void list_events(struct importer *importer)
{
	vec_each (event, &importer->recording.events)
		vec_push(&importer->kinds, perf_events_add(&importer->events, event->name));
	importer->counts_switches = true;
	vec_each (event, &importer->events.events)
		if (event->is_wanted && !is_sched_switch(event) && !text_equal(event->name, "dummy"))
			importer->counts_switches = false;
}

static void start_run(struct importer *importer, const struct event *event, uint64_t time_ns)
{
	const struct recording *recording = &importer->recording;
	pc_run_event run = {PC_EVENT(pc_run_event, PC_EVENT_RUN, 0)};
	if (!(event->attr.sample_type & PERFREC_TIME))
		run.flags = PC_RUN_NO_TIMELINE;
	const struct perfrec_attr *first = &recording->events.items[0].attr;
	if (first->is_frequency && first->period)
		run.interval_ns = NS_PER_SECOND / first->period;
	else if (describe(importer, recording->events.items)->is_clock)
		run.interval_ns = first->period;
	if (recording->unix_time_ns && time_ns) {
		run.header.time_ns = time_ns;
		run.unix_time_ns = recording->unix_time_ns + time_ns - recording->clock_ns;
	}
	importer->sink->emit(importer->sink, &run.header);
	importer->has_started = true;
}

static bool read_raw(const struct importer *importer, const struct perfrec_sample *sample,
                     struct raw_field field, uint64_t *number)
{
	struct cursor raw = cursor_at(sample->raw, field.offset);
	raw.big_endian = importer->recording.records.big_endian;
	*number = cursor_uint(&raw, field.size);
	return !raw.failed;
}

static void follow_sched_switch(struct importer *importer, const struct perfrec_sample *source,
                                const pc_sample_event *sample)
{
	uint64_t state, next_tid;
	bool is_preempted =
		read_raw(importer, source, importer->recording.previous_state, &state) && !(state & SLEEP_STATES);
	threads_switch_out(&importer->threads, sample, &importer->stacks, is_preempted);
	if (read_raw(importer, source, importer->recording.next_tid, &next_tid))
		threads_switch_in(&importer->threads, (uint32_t)next_tid, sample->header.time_ns);
}

// A group's leader samples for all its members, and brings each one's running total.
static void emit_counters(struct importer *importer, const struct perfrec_sample *source,
                          const struct event *leader, const pc_sample_event *sample)
{
	struct cursor counters = source->counters;
	for (uint64_t total, id; perfrec_next_counter(&counters, &leader->attr, &total, &id);) {
		const struct event *event = id ? recording_event_with_id(&importer->recording, id) : leader;
		struct map_slot *last = map_insert(&importer->counter_totals, id);
		if (event && total > last->number)
			perf_events_emit(&importer->events, kind_of(importer, event), total - last->number, *sample,
			                 &importer->stacks.frames, importer->sink);
		last->number = total;
	}
}

static bool add_sample(struct importer *importer, const struct perfrec *record, const struct event *event,
                       uint64_t time_ns)
{
	struct perfrec_sample source;
	if (!event || !perfrec_read_sample(record, &event->attr, &source))
		return false;
	if (!importer->has_started)
		start_run(importer, event, time_ns);
	const struct perf_event *kind = describe(importer, event);
	source.origin.time_ns = time_ns;
	stacks_read(&importer->stacks, &source, &event->attr, record->misc & PERFREC_MODE_MASK);
	pc_sample_event sample =
		threads_start_sample(&importer->threads, &source.origin, kind->is_clock ? source.period : 0);
	sample.flags = (event->attr.sample_type & PERFREC_CPU ? PC_SAMPLE_HAS_CPU : 0) |
	               (importer->stacks.is_truncated ? PC_SAMPLE_TRUNCATED : 0);

	if (text_equal(kind->name, "offcpu-time")) { // perf record --off-cpu
		sample.off_cpu_ns = weight_times(1, source.period);
		emit_sample(importer->sink, &sample, &importer->stacks.frames);
	} else if (source.counters.size) {
		emit_counters(importer, &source, event, &sample);
	} else if (!is_sched_switch(kind) || importer->counts_switches) {
		perf_events_emit(&importer->events, kind_of(importer, event), source.period, sample,
		                 &importer->stacks.frames, importer->sink);
	}
	if (is_sched_switch(kind))
		follow_sched_switch(importer, &source, &sample);
	return true;
}

static bool add_switch(struct importer *importer, const struct perfrec *record, const struct event *event)
{
	struct perfrec_origin origin;
	if (!event || !perfrec_read_origin(record, &event->attr, &origin))
		return false;
	if (!(record->misc & PERFREC_MISC_SWITCH_OUT))
		threads_switch_in(&importer->threads, origin.tid, origin.time_ns);
	return true;
}

static bool add_loss(struct importer *importer, const struct perfrec *record)
{
	uint64_t count = 0;
	bool is_sound = perfrec_read_lost(record, &count);
	if (record->type == PERFREC_LOST)
		importer->lost_records += count;
	else if (!(record->misc & MISC_LOST_TO_FILTER))
		importer->lost_samples += count;
	return is_sound;
}

static bool add_record(struct importer *importer, const struct perfrec *record, const struct event *event,
                       uint64_t time_ns)
{
	switch (record->type) {
	case PERFREC_SAMPLE:
		return add_sample(importer, record, event, time_ns);
	case PERFREC_MMAP:
	case PERFREC_MMAP2:
		return mappings_add(&importer->recording, &importer->binaries, record, time_ns);
	case RECORD_KSYMBOL:
		return mappings_add_kernel_code(importer->sink, record, time_ns);
	case PERFREC_COMM:
		return threads_rename(&importer->threads, record, time_ns);
	case PERFREC_FORK:
		return threads_fork(&importer->threads, record, time_ns);
	case PERFREC_EXIT:
		return threads_exit(&importer->threads, record, time_ns);
	case PERFREC_SWITCH:
	case PERFREC_SWITCH_CPU_WIDE:
		return add_switch(importer, record, event);
	case PERFREC_LOST:
	case PERFREC_LOST_SAMPLES:
		return add_loss(importer, record);
	case PERFREC_THROTTLE:
		importer->throttle_count++;
		return true;
	default:
		return true;
	}
}

static void handle_record(void *context, const struct perfrec *record, const struct event *event,
                          uint64_t time_ns)
{
	struct importer *importer = context;
	importer->damaged_count += !add_record(importer, record, event, time_ns);
}

static void note_losses(const struct importer *importer)
{
	pc_sink *sink = importer->sink;
	// Newer versions of perf sum up at the end the losses that the kernel has reported already.
	emit_lost(sink, MAX(importer->lost_records, importer->lost_samples), PERF_LOSS_REASON);
	if (importer->throttle_count)
		emit_note(sink,
		          "the kernel paused sampling %" PRIu64 " times because its rate was too high; record with a "
		          "lower -F",
		          importer->throttle_count);
	if (importer->damaged_count)
		emit_note(sink, "%" PRIu64 " records are damaged, or belong to no known event, and were left out",
		          importer->damaged_count);
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	const pc_host *host = self;
	SCOPED(importer) importer = {sink, .binaries = binaries_of(host, sink, input),
	                             .stacks = {&importer.recording, .namer.sink = sink}, .threads.sink = sink,
	                             .events.wanted = host->option_text(host, "event", 0)};
	struct span bytes;
	if (!input->map(input, &bytes.data, &bytes.size, error) ||
	    !recording_init(&importer.recording, bytes, sink, error))
		return false;
	list_events(&importer);
	if (!order_records(&importer.recording, host, sink, handle_record, &importer, error))
		return false;
	if (!importer.has_started)
		return true;
	threads_finish(&importer.threads);
	stacks_finish(&importer.stacks);
	binaries_finish(&importer.binaries);
	note_losses(&importer);
	return perf_events_finish(&importer.events, sink, error);
}

static const pc_option OPTIONS[] = {PERF_EVENTS_OPTION};

DEFINE_IMPORTER(probe, import, .name = "import-perf-data",
                .summary = "Reads the perf.data of Linux's perf and Android's simpleperf",
                PC_OPTIONS(OPTIONS))
