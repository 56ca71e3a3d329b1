// The CPU profiles in a trace of Chrome or Node.js. A "Profile" event starts one on its own thread, and
// "ProfileChunk" events with the same process and id bring the rest. Old traces have it whole in a
// "CpuProfile".
#include "cpuprofile/cpuprofile.h"
#include "lines/banner.h"

enum event_kind {
	EVENT_OTHER,
	EVENT_PROCESS_NAME,
	EVENT_THREAD_NAME,
	EVENT_WHOLE,
	EVENT_START,
	EVENT_CHUNK,
};

struct event {
	enum event_kind kind;
	uint64_t pid, tid;
	uint32_t id; // a row of the trace's texts
	int64_t time_ns;
	size_t order;
	struct cpuprofile part;
};

struct trace {
	struct json_reader json;
	struct text_table texts;
	struct buffer id, given_name; // of the event being read
	VEC(struct event) events;     // those with a part of a profile
	struct map name_of_task;      // by task_key
	struct map end_of_thread;     // when its latest profile ended
};

static void trace_deinit(struct trace *trace)
{
	json_reader_deinit(&trace->json);
	text_table_deinit(&trace->texts);
	buffer_deinit(&trace->id);
	buffer_deinit(&trace->given_name);
	vec_each (event, &trace->events)
		cpuprofile_deinit(&event->part);
	vec_deinit(&trace->events);
	map_deinit(&trace->name_of_task);
	map_deinit(&trace->end_of_thread);
}

#define WHOLE_PROCESS UINT32_MAX // as a tid

static uint64_t task_key(uint64_t pid, uint64_t tid)
{
	return pid << 32 ^ tid;
}

static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	const char *text = banner_end((const char *)head, '[');
	// DevTools may put megabytes of source maps before the events.
	bool is_trace = text && (json_head_has_key(text, "\"traceEvents\"") ||
	                         (json_head_has_key(text, "\"metadata\"") && strstr(text, "\"DevTools\"")) ||
	                         (*text == '[' && json_head_has_key(text, "\"ph\"")));
	return is_trace ? PC_CONFIDENCE_LIKELY : PC_CONFIDENCE_NONE;
}

// An event's name may follow its arguments, so these may be any event's, and of any type.
static void read_arguments(struct trace *trace, struct event *event)
{
	struct json_reader *json = &trace->json;
	json_enter_object(json);
	for (const char *key; (key = json_next_key(json));) {
		enum json_type type = json_peek(json);
		if (type == JSON_OBJECT && text_equal(key, "data"))
			read_arguments(trace, event);
		else if (type == JSON_OBJECT && text_equal(key, "cpuProfile"))
			cpuprofile_read(&event->part);
		else if (type == JSON_ARRAY && text_equal(key, "timeDeltas"))
			cpuprofile_read_times(&event->part, true);
		else if (type == JSON_NUMBER && text_equal(key, "startTime"))
			event->part.start_ns = json_read_fixed(json, MICROSECONDS_AS_NS);
		else if (type == JSON_TEXT && text_equal(key, "name"))
			buffer_add_text(&trace->given_name, json_read_text(json));
		else
			json_skip(json);
	}
}

static enum event_kind kind_of(const char *name)
{
	static const char *const names[] = {[EVENT_PROCESS_NAME] = "process_name",
	                                    [EVENT_THREAD_NAME] = "thread_name",
	                                    [EVENT_WHOLE] = "CpuProfile",
	                                    [EVENT_START] = "Profile",
	                                    [EVENT_CHUNK] = "ProfileChunk"};
	for (size_t kind = 0; kind < COUNT_OF(names); kind++)
		if (text_equal(name, names[kind]))
			return (enum event_kind)kind;
	return EVENT_OTHER;
}

static void read_field(struct trace *trace, struct event *event, const char *key)
{
	struct json_reader *json = &trace->json;
	enum json_type type = json_peek(json);
	if (type == JSON_OBJECT && text_equal(key, "args"))
		read_arguments(trace, event);
	else if (type == JSON_TEXT && text_equal(key, "name"))
		event->kind = kind_of(json_read_text(json));
	else if (type == JSON_TEXT && text_equal(key, "id"))
		buffer_add_text(&trace->id, json_read_text(json));
	else if (type == JSON_NUMBER && text_equal(key, "id"))
		buffer_format(&trace->id, "%" PRId64, json_read_integer(json));
	else if (type == JSON_NUMBER && text_equal(key, "pid"))
		event->pid = (uint32_t)json_read_integer(json);
	else if (type == JSON_NUMBER && text_equal(key, "tid"))
		event->tid = (uint64_t)json_read_integer(json);
	else if (type == JSON_NUMBER && text_equal(key, "ts"))
		event->time_ns = json_read_fixed(json, MICROSECONDS_AS_NS);
	else
		json_skip(json);
}

static void read_event(struct trace *trace)
{
	struct event event = {.order = trace->events.count, .part = {&trace->json, &trace->texts}};
	buffer_cut(&trace->id, 0);
	buffer_cut(&trace->given_name, 0);
	json_enter_object(&trace->json);
	for (const char *key; (key = json_next_key(&trace->json));)
		read_field(trace, &event, key);
	// Samples are never passed over, whatever their event is called.
	event.kind = event.kind == EVENT_OTHER && event.part.ticks.count ? EVENT_CHUNK : event.kind;
	if (event.kind >= EVENT_WHOLE && !trace->json.failed) {
		event.id = text_table_add(&trace->texts, buffer_text(&trace->id));
		vec_push(&trace->events, event);
		return;
	}
	cpuprofile_deinit(&event.part);
	if (event.kind != EVENT_OTHER && !trace->json.failed) {
		uint64_t key = task_key(event.pid, event.kind == EVENT_THREAD_NAME ? event.tid : WHOLE_PROCESS);
		map_insert(&trace->name_of_task, key)->pointer =
			(void *)text_table_intern(&trace->texts, buffer_text(&trace->given_name));
	}
}

// Returns whether the file ended inside an event.
static bool read_events(struct trace *trace)
{
	struct json_reader *json = &trace->json;
	for (json_enter_array(json); json_next_item(json);) {
		if (json_peek(json) != JSON_OBJECT) {
			json_skip(json);
			continue;
		}
		read_event(trace);
		if (json->failed)
			return true;
	}
	return false;
}

// Returns whether the file is cut short. A bare array of events is allowed to lack its end.
static bool read_trace(struct trace *trace)
{
	struct json_reader *json = &trace->json;
	if (json_peek(json) == JSON_ARRAY)
		return read_events(trace);
	json_enter_object(json);
	for (const char *key; (key = json_next_key(json));)
		if (text_equal(key, "traceEvents"))
			read_events(trace);
		else
			json_skip(json);
	return json->failed;
}

// Each profile's events come together, and in the order of their times.
static int compare_events(const void *left, const void *right)
{
	const struct event *a = left, *b = right;
	return a->pid != b->pid           ? COMPARE(a->pid, b->pid)
	       : a->id != b->id           ? COMPARE(a->id, b->id)
	       : a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns)
	       : a->kind != b->kind       ? COMPARE(a->kind, b->kind)
	                                  : COMPARE(a->order, b->order);
}

static void join_chunks(struct trace *trace, pc_sink *sink)
{
	vec_sort(&trace->events, compare_events);
	struct event *start = NULL;
	uint64_t orphan_count = 0;
	vec_each (event, &trace->events) {
		if (event->kind == EVENT_START)
			start = event;
		if (event->kind != EVENT_CHUNK)
			continue;
		if (start && start->pid == event->pid && start->id == event->id)
			cpuprofile_append(&start->part, &event->part);
		else
			orphan_count += event->part.ticks.count;
		cpuprofile_deinit(&event->part);
	}
	emit_lost(sink, orphan_count, "the trace lacks the start of their profile; record with a larger buffer");
}

static bool emit_profile(struct trace *trace, struct event *event, pc_sink *sink, pc_error *error)
{
	uint64_t key = task_key(event->pid, event->tid), tid = event->tid;
	struct map_slot *end = map_insert(&trace->end_of_thread, key);
	if (event->part.start_ns < (int64_t)end->number) {
		tid += (uint64_t)(event->order + 1) << 32;
		emit_note(sink,
		          "thread %" PRIu64 " was profiled twice at once, and is shown twice; --thread picks one",
		          event->tid);
	}
	const char *process = map_pointer(&trace->name_of_task, task_key(event->pid, WHOLE_PROCESS));
	emit_process_name(sink, event->pid, process ? process : "JavaScript");
	emit_thread_name(sink, event->pid, tid, map_pointer(&trace->name_of_task, key));
	if (!cpuprofile_emit(&event->part, sink, event->pid, tid, error))
		return false;
	end->number = MAX(end->number, (uint64_t)vec_last(&event->part.ticks)->time_ns);
	return true;
}

static int compare_starts(const void *left, const void *right)
{
	const struct event *a = left, *b = right;
	return a->part.start_ns != b->part.start_ns ? COMPARE(a->part.start_ns, b->part.start_ns)
	                                            : COMPARE(a->order, b->order);
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	SCOPED(bannerless) text = bannerless_of(input, '[');
	SCOPED(trace) trace = {json_reader_of(&text.input)};
	bool is_cut = read_trace(&trace);
	if (trace.json.failed && !trace.json.is_cut)
		return json_finish(&trace.json, error);
	if (is_cut)
		emit_note(sink, "the file is cut short; what comes before was imported");
	else if (!trace.events.count)
		return fail(error,
		            "the trace holds no CPU profile; record it in DevTools' Performance panel, or with "
		            "the category disabled-by-default-v8.cpu_profiler");
	join_chunks(&trace, sink);
	vec_sort(&trace.events, compare_starts);
	vec_each (event, &trace.events)
		if (event->part.ticks.count && !emit_profile(&trace, event, sink, error))
			return false;
	return true;
}

DEFINE_IMPORTER(probe, import, .name = "import-chrome-trace",
                .summary = "Reads the CPU profiles in the traces of Chrome and Node.js")
