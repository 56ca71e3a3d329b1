// Replays a Firefox profile as events, one process after another.
#include "importing/importing.h"
#include "roundtrip/roundtrip.h"
#include "stacks.h"

// An event's time of 0 means unknown, so the file's clock is moved on.
#define TIME_BIAS_NS NS_PER_SECOND
#define MAX_TIME_NS (INT64_MAX / 4)

enum marker_phase {
	PHASE_INSTANT,
	PHASE_INTERVAL,
	PHASE_START,
	PHASE_END
};

struct replay {
	const struct document *document;
	pc_sink *sink;
	int64_t start_ns, interval_ns;
	struct stacks shared_stacks;
	uint64_t pid, tid;
};

static int64_t held_time(int64_t time_ns)
{
	return MIN(MAX(time_ns, 0), MAX_TIME_NS);
}

static uint64_t event_time(const struct replay *replay, int64_t time_ns)
{
	return (uint64_t)MAX(held_time(time_ns), replay->start_ns) + TIME_BIAS_NS;
}

// The time of `row`, given that of the row before it.
static int64_t next_time(const struct tables *tables, int64_t row, int64_t previous_ns)
{
	int64_t time_ns = cell(tables, SAMPLE_TIME, row);
	if (time_ns == ABSENT)
		time_ns = previous_ns + held_time(cell(tables, SAMPLE_TIME_DELTA, row));
	return MAX(held_time(time_ns), previous_ns);
}

// "412.1" is a second user of 412.
static uint64_t id_number(const char *id)
{
	uint64_t number = 0;
	return id && text_read_number(&id, 10, &number) && number <= INT64_MAX ? number : 0;
}

// The tracks of --per-cpu-threads repeat the threads' samples.
static bool is_cpu_track(const struct track *track)
{
	return text_equal(track->pid, "CPUs") ||
	       (text_equal(track->pid, "0") && text_equal(track->process_name, "CPU"));
}

static int64_t weight_at(const struct tables *tables, int64_t row)
{
	int64_t weight = cell(tables, SAMPLE_WEIGHT, row);
	return weight == ABSENT ? WEIGHT_ONE : weight;
}

static int64_t scaled(int64_t weight, int64_t factor)
{
	double limit = 4e18, product = (double)weight / WEIGHT_ONE * (double)factor;
	return (int64_t)MAX(MIN(product + (product < 0 ? -0.5 : 0.5), limit), -limit);
}

static bool weighs_time(const struct track *track)
{
	return text_equal(track->weight_type, "tracing-ms");
}

static int64_t weight_as_time(const struct replay *replay, const struct track *track, int64_t row)
{
	int64_t weight = weight_at(&track->tables, row);
	return weighs_time(track) ? weight : scaled(weight, replay->interval_ns);
}

static const struct column *own_column(const struct track *track, size_t value)
{
	const struct tables *tables = &track->tables;
	return value < tables->own_values.count && tables->own_values.items[value].count
	           ? &tables->own_values.items[value]
	           : NULL;
}

static void weigh_own(const struct replay *replay, const struct track *track, int64_t row, bool is_wait,
                      pc_sample_event *sample, pc_value *values)
{
	const struct own_facts *own = &replay->document->own;
	for (size_t i = 0; i < MIN(own->value_names.count, MAX_OWN_VALUES); i++) {
		pc_value value = {own->value_names.items[i], text_at(&own->value_units, (int64_t)i), ABSENT};
		if (own_column(track, i))
			value.amount = column_at(own_column(track, i), row);
		else if (is_wait)
			value.amount = text_equal(value.name, PC_VALUE_OFF_CPU) ? weight_as_time(replay, track, row) : 0;
		else if (own->weight_value == (int64_t)i)
			value.amount = weighs_time(track) ? weight_at(&track->tables, row)
			                                  : scaled(weight_at(&track->tables, row), 1);
		else if (text_equal(value.name, PC_VALUE_CPU))
			value.amount = cell(&track->tables, SAMPLE_CPU_DELTA, row);
		if (value.name && value.unit && value.amount != ABSENT)
			sample_add_value(sample, values, value);
	}
}

// samply and Firefox also sample threads that sleep.
static void weigh_foreign(const struct replay *replay, const struct track *track, int64_t row, bool is_asleep,
                          pc_sample_event *sample, pc_value *values)
{
	int64_t weight = weight_at(&track->tables, row);
	if (weighs_time(track)) {
		sample_add_value(sample, values, (pc_value){"time", "nanoseconds", weight});
	} else if (text_equal(track->weight_type, "bytes")) {
		sample_add_value(sample, values, (pc_value){"size", "bytes", scaled(weight, 1)});
	} else {
		sample->count = scaled(weight, 1);
		*(is_asleep ? &sample->off_cpu_ns : &sample->cpu_ns) = weight_as_time(replay, track, row);
	}
}

static bool has_cpu_deltas(const struct track *track)
{
	vec_each (delta, &track->tables.columns[SAMPLE_CPU_DELTA])
		if (*delta > 0)
			return true;
	return false;
}

// Whether this is the first of the two rows that output-gecko gives a wait.
static bool starts_wait(const struct replay *replay, const struct track *track, int64_t row)
{
	const struct tables *tables = &track->tables;
	return replay->document->own.has_timeline &&
	       cell(tables, SAMPLE_STACK, row + 1) == cell(tables, SAMPLE_STACK, row) &&
	       weight_as_time(replay, track, row) == replay->interval_ns;
}

static bool emit_samples(struct replay *replay, const struct track *track, struct stacks *stacks,
                         pc_error *error)
{
	const struct tables *tables = &track->tables;
	bool is_own = replay->document->own.is_present, can_sleep = has_cpu_deltas(track);
	int64_t time_ns = 0, first_period_ns = 0;
	for (int64_t row = 0; (size_t)row < tables->columns[SAMPLE_STACK].count; row++) {
		time_ns = next_time(tables, row, time_ns);
		int64_t stack = cell(tables, SAMPLE_STACK, row);
		const char *category = stacks_category(stacks, stack);
		pc_label state = {PC_LABEL_STATE, text_equal(category, "Blocked")     ? "blocked"
		                                  : text_equal(category, "Preempted") ? "preempted"
		                                                                      : NULL};
		bool is_wait = is_own && (state.text || text_equal(category, "Waiting"));
		if (is_wait && !first_period_ns && starts_wait(replay, track, row)) {
			first_period_ns = replay->interval_ns;
			continue;
		}
		pc_value values[MAX_OWN_VALUES];
		pc_sample_event sample = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, event_time(replay, time_ns)),
		                          .pid = replay->pid,
		                          .tid = replay->tid,
		                          .values = values,
		                          .labels = &state,
		                          .label_count = is_wait && state.text};
		bool is_asleep = text_equal(category, "Idle") ||
		                 (can_sleep && row > 0 && cell(tables, SAMPLE_CPU_DELTA, row) == 0);
		if (is_own)
			weigh_own(replay, track, row, is_wait, &sample, values);
		else
			weigh_foreign(replay, track, row, is_asleep, &sample, values);
		sample.off_cpu_ns = (int64_t)((uint64_t)sample.off_cpu_ns + (uint64_t)first_period_ns);
		first_period_ns = 0;
		if (is_wait && cell(stacks->tables, STACK_FRAME, stack) >= replay->document->own.first_added_frame)
			stack = stacks_parent(stacks, stack);
		if (!stacks_fill(stacks, stack, &sample, error))
			return false;
		if (sample.count || sample.cpu_ns || sample.off_cpu_ns || sample.value_count)
			replay->sink->emit(replay->sink, &sample.header);
	}
	return true;
}

// A lone field's value, or else "key: value, key: value".
static void describe_marker(const struct replay *replay, const struct texts *strings, const char *type,
                            const struct marker_field *fields, size_t count, struct buffer *out)
{
	for (const struct marker_field *field = fields; field < fields + count; field++) {
		const char *text = field->text;
		if (!text && field->number >= 0 && field->number < UINT32_MAX &&
		    map_find(&replay->document->string_fields, field_key(type, field->key)))
			text = text_at(strings, (int64_t)field->number);
		if (count > 1)
			buffer_format(out, "%s%s: ", field == fields ? "" : ", ", field->key);
		if (text)
			buffer_add_text(out, text);
		else
			buffer_format(out, "%.15g", field->number);
	}
}

static void emit_markers(struct replay *replay, const struct track *track, const struct texts *strings)
{
	const struct tables *tables = &track->tables;
	SCOPED(buffer) text = {0};
	SCOPED(map) open_starts = {0}; // by name
	for (size_t row = 0, first = 0, end = 0; row < tables->columns[MARKER_NAME].count; row++, first = end) {
		while (end < track->marker_fields.count && track->marker_fields.items[end].marker == row)
			end++;
		int64_t at = (int64_t)row, name = cell(tables, MARKER_NAME, at),
				phase = cell(tables, MARKER_PHASE, at);
		uint64_t start_ns = event_time(replay, cell(tables, MARKER_START, at));
		uint64_t end_ns =
			phase == PHASE_INSTANT ? start_ns : event_time(replay, cell(tables, MARKER_END, at));
		if (phase == PHASE_START)
			map_insert(&open_starts, (uint64_t)name)->number = start_ns;
		else if (phase == PHASE_END)
			start_ns = MAX(start_ns, map_insert(&open_starts, (uint64_t)name)->number);
		buffer_cut(&text, 0);
		if (end > first)
			describe_marker(replay, strings, text_at(&track->marker_types, at),
			                &track->marker_fields.items[first], end - first, &text);
		pc_marker_event marker = {PC_EVENT(pc_marker_event, PC_EVENT_MARKER, start_ns),
		                          replay->pid,
		                          replay->tid,
		                          start_ns,
		                          MAX(start_ns, end_ns),
		                          text_at(strings, name),
		                          text.size ? text.data : NULL};
		if (marker.name && phase != PHASE_START)
			replay->sink->emit(replay->sink, &marker.header);
	}
}

static bool emit_thread(struct replay *replay, const struct track *track, pc_error *error)
{
	replay->tid = id_number(track->tid);
	pc_thread_event thread = {PC_EVENT(pc_thread_event, PC_EVENT_THREAD, event_time(replay, track->start_ns)),
	                          PC_CHANGE_START, replay->pid, replay->tid, track->name};
	replay->sink->emit(replay->sink, &thread.header);

	SCOPED(stacks) own_stacks = {0};
	bool has_own_stacks = !replay->document->shared.columns[STACK_FRAME].count;
	if (has_own_stacks)
		stacks_init(&own_stacks, replay->document, &track->tables, replay->sink);
	struct stacks *stacks = has_own_stacks ? &own_stacks : &replay->shared_stacks;
	if (!emit_samples(replay, track, stacks, error))
		return false;
	emit_markers(replay, track, stacks->strings);

	thread.change = PC_CHANGE_END;
	thread.header.time_ns = event_time(replay, MAX(track->end_ns, track->start_ns));
	if (track->end_ns != ABSENT)
		replay->sink->emit(replay->sink, &thread.header);
	return true;
}

static void emit_counter(struct replay *replay, const struct track *track)
{
	pc_counter_event counter = {PC_EVENT(pc_counter_event, PC_EVENT_COUNTER, 0), replay->pid, track->name,
	                            text_equal(track->category, "Memory") ? "bytes" : "count"};
	int64_t time_ns = 0;
	for (size_t row = 0; counter.name && row < track->tables.columns[SAMPLE_COUNT].count; row++) {
		time_ns = next_time(&track->tables, (int64_t)row, time_ns);
		int64_t change = cell(&track->tables, SAMPLE_COUNT, (int64_t)row);
		counter.header.time_ns = event_time(replay, time_ns);
		counter.level = (int64_t)((uint64_t)counter.level + (uint64_t)(change == ABSENT ? 0 : change));
		replay->sink->emit(replay->sink, &counter.header);
	}
}

// A track, and where it comes in the replay.
struct step {
	uint64_t process;
	enum role {
		ROLE_MAIN_THREAD,
		ROLE_THREAD,
		ROLE_COUNTER
	} role;
	const struct track *track;
};

static int compare_steps(const void *a, const void *b)
{
	const struct step *first = a, *second = b;
	return first->process != second->process ? COMPARE(first->process, second->process)
	       : first->role != second->role     ? COMPARE(first->role, second->role)
	                                         : COMPARE(first->track, second->track);
}

static void emit_process(struct replay *replay, const struct track *main, enum pc_change change)
{
	int64_t time_ns = change == PC_CHANGE_START ? main->process_start_ns
	                                            : MAX(main->process_end_ns, main->process_start_ns);
	pc_process_event process = {PC_EVENT(pc_process_event, PC_EVENT_PROCESS, event_time(replay, time_ns)),
	                            change, id_number(main->pid),
	                            .name = main->process_name ? main->process_name : main->name};
	replay->pid = process.pid;
	if (change == PC_CHANGE_START || main->process_end_ns != ABSENT)
		replay->sink->emit(replay->sink, &process.header);
}

static bool emit_tracks(struct replay *replay, pc_error *error)
{
	const struct document *document = replay->document;
	AUTO_FREE struct step *steps = NEW_ARRAY(struct step, document->threads.count + document->counters.count);
	size_t count = 0;
	SCOPED(map) processes = {0}; // equal pids have equal pointers
	vec_each (track, &document->threads) {
		struct map_slot *process = map_insert(&processes, (uintptr_t)track->pid);
		process->number = process->number ? process->number : processes.count;
		if (!is_cpu_track(track))
			steps[count++] =
				(struct step){process->number, track->is_main ? ROLE_MAIN_THREAD : ROLE_THREAD, track};
	}
	vec_each (track, &document->counters) {
		struct map_slot *process = map_find(&processes, (uintptr_t)track->pid);
		if (process)
			steps[count++] = (struct step){process->number, ROLE_COUNTER, track};
	}
	qsort(steps, count, sizeof *steps, compare_steps);

	for (size_t first = 0, i = 0; first < count; first = i) {
		emit_process(replay, steps[first].track, PC_CHANGE_START);
		for (; i < count && steps[i].process == steps[first].process; i++) {
			if (steps[i].role == ROLE_COUNTER)
				emit_counter(replay, steps[i].track);
			else if (!emit_thread(replay, steps[i].track, error))
				return false;
		}
		emit_process(replay, steps[first].track, PC_CHANGE_END);
	}
	return true;
}

// samply counts from the machine's boot, and gives the date of the recording all the same.
static int64_t first_time(const struct document *document)
{
	int64_t first_ns = MAX_TIME_NS;
	vec_each (track, &document->threads) {
		if (track->tables.columns[SAMPLE_STACK].count)
			first_ns = MIN(first_ns, next_time(&track->tables, 0, 0));
		vec_each (start_ns, &track->tables.columns[MARKER_START])
			first_ns = *start_ns > 0 ? MIN(first_ns, *start_ns) : first_ns;
	}
	return first_ns;
}

static void emit_run(struct replay *replay)
{
	const struct document *document = replay->document;
	const struct own_facts *own = &document->own;
	pc_sink *sink = replay->sink;
	pc_run_event run = {PC_EVENT(pc_run_event, PC_EVENT_RUN, event_time(replay, 0)),
	                    .interval_ns = (uint64_t)replay->interval_ns, .title = document->product};
	if (document->unix_time_ns > 0)
		run.unix_time_ns = (uint64_t)(held_time(document->unix_time_ns) + held_time(document->start_ns));
	if (own->is_present) {
		run.flags = own->has_timeline ? 0 : PC_RUN_NO_TIMELINE;
		run.interval_ns = (uint64_t)held_time(own->interval_ns);
		run.duration_ns = (uint64_t)held_time(own->duration_ns);
		run.default_value = text_at(&own->value_names, own->default_value);
	}
	sink->emit(sink, &run.header);
	vec_each (row, &document->metadata)
		emit_metadata(sink, row->key, row->value);
	vec_each (text, &document->notes)
		emit_note(sink, "%s", *text);
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	SCOPED(document) document = {0};
	if (!document_read(&document, input, error))
		return false;
	struct replay replay = {
		.document = &document,
		.sink = sink,
		.start_ns = document.start_ns == ABSENT && !document.own.is_present ? first_time(&document)
	                                                                        : held_time(document.start_ns),
		.interval_ns = document.interval_ns > 0 ? held_time(document.interval_ns) : (int64_t)NS_PER_MS,
	};
	stacks_init(&replay.shared_stacks, &document, &document.shared, sink);
	emit_run(&replay);
	bool is_sound = emit_tracks(&replay, error);
	stacks_deinit(&replay.shared_stacks);
	return is_sound;
}

static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	const char *text = (const char *)head;
	if (text[strspn(text, " \t\r\n")] != '{')
		return PC_CONFIDENCE_NONE;
	if (strstr(text, "\"preprocessedProfileVersion\""))
		return PC_CONFIDENCE_CERTAIN;
	static const char *const keys[] = {"\"frameTable\"", "\"stackTable\"", "\"stringArray\"",
	                                   "\"breakpadId\""};
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (strstr(text, keys[i]))
			return PC_CONFIDENCE_LIKELY;
	return PC_CONFIDENCE_NONE;
}

DEFINE_IMPORTER(probe, import, .name = "import-gecko",
                .summary = "Reads Firefox Profiler files: profcore's, samply's and the viewer's own")
