// Replays a Firefox profile as events, one process after another.
#include "importing/importing.h"
#include "replay.h"
#include "roundtrip/roundtrip.h"

// The tracks of --per-cpu-threads repeat the threads' samples.
static bool is_cpu_track(const struct track *track)
{
	return text_equal(track->pid, "CPUs") ||
	       (text_equal(track->pid, "0") && text_equal(track->process_name, "CPU"));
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
	if (!emit_samples(replay, track, stacks, error) ||
	    !emit_allocations(replay, replay->tid, track->end_ns, error))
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
		// The changes alone no longer give the level once the viewer has cut off the first ones.
		int64_t level = cell(&track->tables, SAMPLE_NUMBER, (int64_t)row);
		if (replay->document->own.is_present && level != ABSENT)
			counter.level = level;
		replay->sink->emit(replay->sink, &counter.header);
	}
}

static int compare_steps(const void *a, const void *b)
{
	const struct step *first = a, *second = b;
	return first->process != second->process ? COMPARE(first->process, second->process)
	       : first->role != second->role     ? COMPARE(first->role, second->role)
	                                         : COMPARE(first->track, second->track);
}

static void emit_process_change(struct replay *replay, const struct track *main, enum pc_change change)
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

static bool emit_process(struct replay *replay, const struct step *steps, size_t count, pc_error *error)
{
	emit_process_change(replay, steps->track, PC_CHANGE_START);
	pc_label_set_row set = own_label_set(&replay->document->own, steps->track->process_labels);
	pc_labels_event labels = {PC_EVENT(pc_labels_event, PC_EVENT_LABELS, 0), replay->pid, set.labels,
	                          set.label_count};
	if (set.label_count)
		replay->sink->emit(replay->sink, &labels.header);
	allocations_init(&replay->allocations, steps, count);
	bool is_sound = true;
	for (size_t i = 0; is_sound && i < count; i++) {
		if (steps[i].role == ROLE_COUNTER)
			emit_counter(replay, steps[i].track);
		else
			is_sound = emit_thread(replay, steps[i].track, error);
	}
	is_sound = is_sound && emit_remaining_allocations(replay, error);
	allocations_deinit(&replay->allocations);
	emit_process_change(replay, steps->track, PC_CHANGE_END);
	return is_sound;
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

	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && steps[end].process == steps[first].process)
			end++;
		if (!emit_process(replay, steps + first, end - first, error))
			return false;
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
		if (own->is_cut)
			run.duration_ns = (uint64_t)held_time(held_time(document->end_ns) - replay->start_ns);
		run.default_value = text_at(&own->value_names, own->default_value);
	}
	sink->emit(sink, &run.header);
	vec_each (row, &document->metadata)
		emit_metadata(sink, row->key, row->value);
	for (size_t i = 0; i < document->notes.count; i++)
		emit_stored_note(sink, text_at(&own->note_kinds, (int64_t)i), document->notes.items[i]);
	describe_values(document, sink);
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
