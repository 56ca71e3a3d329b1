#include "events.h"

#include "stacks.h"

enum kind {
	EXECUTION,
	CPU_TIME,
	NATIVE_METHOD,
	WALL_CLOCK,
	ALLOCATION,
	NEW_TLAB,
	OUTSIDE_TLAB,
	LIVE_OBJECT,
	MALLOC,
	MONITOR,
	NATIVE_LOCK,
	PARK,
	KIND_COUNT
};

static const char *const KIND_NAMES[KIND_COUNT] = {"jdk.ExecutionSample",
                                                   "jdk.CPUTimeSample",
                                                   "jdk.NativeMethodSample",
                                                   "profiler.WallClockSample",
                                                   "jdk.ObjectAllocationSample",
                                                   "jdk.ObjectAllocationInNewTLAB",
                                                   "jdk.ObjectAllocationOutsideTLAB",
                                                   "profiler.LiveObject",
                                                   "profiler.Malloc",
                                                   "jdk.JavaMonitorEnter",
                                                   "profiler.NativeLock",
                                                   "jdk.ThreadPark"};

enum value {
	NATIVE_SAMPLES,
	WALL_SAMPLES,
	ALLOC_SAMPLES,
	ALLOC_OBJECTS,
	ALLOC_SPACE,
	INUSE_OBJECTS,
	INUSE_SPACE,
	MALLOC_SPACE,
	CONTENTIONS,
	DELAY,
	PARKED,
};

static const pc_value VALUES[] = {
	{"native_samples", "count"}, {"wall_samples", "count"}, {"alloc_samples", "count"},
	{"alloc_objects", "count"},  {"alloc_space", "bytes"},  {"inuse_objects", "count"},
	{"inuse_space", "bytes"},    {"malloc_space", "bytes"}, {"contentions", "count"},
	{"delay", "nanoseconds"},    {"parked", "nanoseconds"}};

enum {
	ASYNC_PROFILER_INTERVAL_NS = 10 * NS_PER_MS // its default, which it records as 0
};

struct event {
	uint64_t end_ticks;
	struct jfr_value value;
	enum kind kind;
};

struct reader {
	struct recording *recording;
	struct jfr_chunk *chunk;
	struct stacks stacks;
	VEC(struct event) events;
	struct map tid_at; // by a thread's offset
	pc_sample_event sample;
	pc_value values[3];
};

static void reader_deinit(struct reader *reader)
{
	stacks_deinit(&reader->stacks);
	vec_deinit(&reader->events);
	map_deinit(&reader->tid_at);
}

static bool has_seen(const struct recording *recording, enum kind kind)
{
	return recording->seen_kinds >> kind & 1;
}

static int64_t ticks_to_ns(const struct jfr_chunk *chunk, int64_t ticks)
{
	double rate = (double)chunk->header.ticks_per_second;
	int64_t span_ns = weight_round((ticks < 0 ? -(double)ticks : (double)ticks) * (NS_PER_SECOND / rate));
	return ticks < 0 ? -span_ns : span_ns;
}

// async-profiler's own settings, which the JDK's do not share a name with.
static void read_setting(struct recording *recording, const char *name, const char *value)
{
	if (text_equal(name, "interval") && text_to_number(value, 10, &recording->interval_ns) &&
	    !recording->interval_ns)
		recording->interval_ns = ASYNC_PROFILER_INTERVAL_NS;
	recording->samples_wall_time |= text_equal(name, "wall");
	if (text_equal(name, "event"))
		recording->samples_cpu_time = text_equal(value, "cpu") || text_equal(value, "cpu-clock") ||
		                              text_equal(value, "itimer") || text_equal(value, "ctimer");
}

// Reads an event that is no sample.
static void read_fact(struct reader *reader, struct jfr_value event)
{
	struct jfr_chunk *chunk = reader->chunk;
	struct recording *recording = reader->recording;
	const char *name = event.type->name;
	if (text_equal(name, "jdk.ActiveSetting")) {
		read_setting(recording, jfr_text(chunk, event, "name"), jfr_text(chunk, event, "value"));
	} else if (text_equal(name, "jdk.JVMInformation")) {
		const char *command = jfr_text(chunk, event, "javaArguments");
		AUTO_FREE char *program = text_copy_n(command, strcspn(command, " "));
		// It may come only in a later chunk, which is still of the same process.
		if (recording->pid || !recording->sample_count)
			recording->pid = (uint32_t)jfr_number(chunk, event, "pid");
		emit_process_name(recording->sink, recording->pid, *program ? text_file_name(program) : "java");
	} else if (text_equal(name, "jdk.CPUTimeSamplesLost")) {
		emit_lost(recording->sink, (uint32_t)jfr_number(chunk, event, "lostSamples"),
		          "the JVM's queue of CPU time samples was full; record at a lower rate");
	} else if (text_equal(name, "jdk.DataLoss")) {
		emit_note(recording->sink, "the JVM dropped events while it recorded; give it a larger memorysize");
	}
}

static int compare_events(const void *left, const void *right)
{
	const struct event *a = left, *b = right;
	return a->end_ticks != b->end_ticks ? COMPARE(a->end_ticks, b->end_ticks)
	                                    : COMPARE(a->value.offset, b->value.offset);
}

// Threads write their events in batches, so the file's order is not that of time.
static void list_events(struct reader *reader)
{
	struct jfr_chunk *chunk = reader->chunk;
	struct jfr_value event;
	for (size_t offset = JFR_HEADER_SIZE; jfr_next_event(chunk, &offset, &event);) {
		if (!event.type)
			continue;
		enum kind kind = 0;
		while (kind < KIND_COUNT && !text_equal(event.type->name, KIND_NAMES[kind]))
			kind++;
		if (kind == KIND_COUNT) {
			read_fact(reader, event);
			continue;
		}
		uint64_t end_ticks = jfr_number(chunk, event, "startTime") + jfr_number(chunk, event, "duration");
		vec_push(&reader->events, (struct event){end_ticks, event, kind});
		reader->recording->seen_kinds |= 1U << kind;
	}
	vec_sort(&reader->events, compare_events);
}

static void add_value(struct reader *reader, enum value which, uint64_t amount)
{
	struct recording *recording = reader->recording;
	pc_value value = VALUES[which];
	if (!(recording->described >> which & 1)) {
		pc_value_event event = {PC_EVENT(pc_value_event, PC_EVENT_VALUE, 0),
		                        value.name,
		                        value.unit,
		                        {which == INUSE_OBJECTS || which == INUSE_SPACE ? PC_VALUE_LEVEL : 0}};
		recording->sink->emit(recording->sink, &event.header);
		recording->described |= 1U << which;
	}
	value.amount = (int64_t)MIN(amount, INT64_MAX);
	reader->values[reader->sample.value_count++] = value;
}

// An event stands for all that its thread has allocated since the one before.
static void weigh_allocation(struct reader *reader, const struct event *event)
{
	struct jfr_chunk *chunk = reader->chunk;
	// The JDK's two ways of sampling would count the same bytes twice.
	if (event->kind != ALLOCATION && has_seen(reader->recording, ALLOCATION))
		return;
	uint64_t size = jfr_number(chunk, event->value, "allocationSize");
	uint64_t space = jfr_number(chunk, event->value, event->kind == ALLOCATION ? "weight" : "tlabSize");
	space = space ? space : size;
	add_value(reader, ALLOC_SAMPLES, 1);
	if (size)
		add_value(reader, ALLOC_OBJECTS, MAX(space / size, 1));
	add_value(reader, ALLOC_SPACE, space);
}

// Threads also park while they have no work, and that is no contention.
static void weigh_wait(struct reader *reader, const struct event *event, const char *class_name)
{
	bool is_lock = event->kind != PARK || text_matches(class_name, "java.util.concurrent.locks.Reentrant*") ||
	               text_equal(class_name, "java.util.concurrent.locks.StampedLock") ||
	               text_starts_with(class_name, "java.util.concurrent.Semaphore");
	int64_t wait_ns =
		ticks_to_ns(reader->chunk, (int64_t)jfr_number(reader->chunk, event->value, "duration"));
	if (is_lock)
		add_value(reader, CONTENTIONS, 1);
	add_value(reader, is_lock ? DELAY : PARKED, (uint64_t)MAX(wait_ns, 0));
}

static void weigh(struct reader *reader, const struct event *event, const char *class_name)
{
	struct jfr_chunk *chunk = reader->chunk;
	const struct recording *recording = reader->recording;
	pc_sample_event *sample = &reader->sample;
	switch (event->kind) {
	case EXECUTION:
		sample->count = 1;
		// With a wall clock beside it, async-profiler's CPU samples are those without a state.
		if (recording->samples_cpu_time &&
		    (!recording->samples_wall_time ||
		     text_equal(jfr_text(chunk, event->value, "state"), "STATE_DEFAULT")))
			sample->cpu_ns = weight_times(1, recording->interval_ns);
		break;
	case CPU_TIME:
		sample->count = !has_seen(recording, EXECUTION);
		sample->cpu_ns =
			ticks_to_ns(chunk, (int64_t)(jfr_number(chunk, event->value, "samplingPeriod") & INT64_MAX));
		break;
	case NATIVE_METHOD:
		add_value(reader, NATIVE_SAMPLES, 1);
		break;
	case WALL_CLOCK:
		add_value(reader, WALL_SAMPLES, jfr_number(chunk, event->value, "samples"));
		break;
	case LIVE_OBJECT:
		add_value(reader, INUSE_OBJECTS, 1);
		add_value(reader, INUSE_SPACE, jfr_number(chunk, event->value, "allocationSize"));
		break;
	case MALLOC:
		add_value(reader, MALLOC_SPACE, jfr_number(chunk, event->value, "size"));
		break;
	case ALLOCATION:
	case NEW_TLAB:
	case OUTSIDE_TLAB:
		weigh_allocation(reader, event);
		break;
	default:
		weigh_wait(reader, event, class_name);
	}
}

// Virtual threads have no id of the system's, and may be millions, so they share one.
static uint64_t identify_thread(struct reader *reader, struct jfr_value event)
{
	struct jfr_chunk *chunk = reader->chunk;
	struct jfr_value thread = jfr_get(chunk, event, "sampledThread");
	thread = thread.type ? thread : jfr_get(chunk, event, "eventThread");
	const struct map_slot *known = map_find(&reader->tid_at, thread.offset);
	if (known)
		return known->number;
	bool is_virtual = jfr_number(chunk, thread, "virtual");
	uint64_t tid = is_virtual ? UINT32_MAX : jfr_number(chunk, thread, "osThreadId");
	const char *name = is_virtual ? "virtual threads" : jfr_text(chunk, thread, "javaName");
	emit_thread_name(reader->recording->sink, reader->recording->pid, tid,
	                 *name ? name : jfr_text(chunk, thread, "osName"));
	return map_insert(&reader->tid_at, thread.offset)->number = tid;
}

static bool emit_event(struct reader *reader, const struct event *event, pc_error *error)
{
	struct jfr_chunk *chunk = reader->chunk;
	const char *class_field = event->kind == MONITOR ? "monitorClass"
	                          : event->kind == PARK  ? "parkedClass"
	                                                 : "objectClass";
	AUTO_FREE char *class_name =
		java_name(jfr_text(chunk, jfr_get(chunk, event->value, class_field), "name"));
	pc_label label = {"class", class_name};
	int64_t since_start_ns = ticks_to_ns(chunk, (int64_t)(event->end_ticks - chunk->header.start_ticks));
	pc_sample_event *sample = &reader->sample;
	*sample = (pc_sample_event){.header.time_ns = chunk->header.start_unix_ns + (uint64_t)since_start_ns,
	                            .pid = reader->recording->pid,
	                            .values = reader->values,
	                            .labels = &label,
	                            .label_count = *class_name != 0};
	weigh(reader, event, class_name);
	if (!sample->count && !sample->cpu_ns && !sample->value_count)
		return true;
	uint32_t row;
	if (!stacks_add(&reader->stacks, jfr_get(chunk, event->value, "stackTrace"), &row, error))
		return false;
	sample->tid = identify_thread(reader, event->value);
	call_tree_emit(&reader->stacks.tree, row, *sample);
	reader->recording->sample_count++;
	return true;
}

bool recording_add_chunk(struct recording *recording, struct jfr_chunk *chunk, pc_error *error)
{
	SCOPED(reader) reader = {recording, chunk, {chunk, {recording->sink}, {recording->sink}}};
	list_events(&reader);
	vec_each (event, &reader.events)
		if (chunk->steps_left && !emit_event(&reader, event, error))
			return false;
	return true;
}

void recording_finish(const struct recording *recording)
{
	static const enum value preferred[] = {WALL_SAMPLES, INUSE_SPACE, ALLOC_SPACE, MALLOC_SPACE, DELAY};
	const char *name = NULL;
	if (has_seen(recording, CPU_TIME) || (recording->samples_cpu_time && recording->samples_wall_time))
		name = PC_VALUE_CPU;
	else if (has_seen(recording, EXECUTION))
		name = PC_VALUE_SAMPLES;
	for (size_t i = 0; i < COUNT_OF(preferred) && !name; i++)
		if (recording->described >> preferred[i] & 1)
			name = VALUES[preferred[i]].name;
	emit_default_value(recording->sink, name);
}
