#include "sink.h"

static struct sink *sink_of(pc_sink *table)
{
	return CONTAINER_OF(table, struct sink, table);
}

static void count_fault(struct sink *sink, const char *fault)
{
	if (!sink->malformed_count++) {
		sink->first_fault = fault;
		sink->faulty_producer = sink->producer;
	}
}

// Takes the event, and for a mapping holds its module.
static bool take_event(struct sink *sink, union event *event, const pc_event *given)
{
	const char *fault = event_take(event, given);
	if (fault) {
		count_fault(sink, fault);
		return false;
	}
	if (event->header.type == PC_EVENT_MAPPING && event->mapping.module) {
		bool is_jit = event->mapping.flags & PC_MAPPING_JIT;
		event->mapping.module =
			is_jit ? NULL : &modules_intern(&sink->drain->app->modules, event->mapping.module)->about;
	}
	spaces_follow(&sink->spaces, &event->header);
	if (event->header.type == PC_EVENT_MAPPING && event->mapping.module)
		unwinding_keep(&sink->unwinding, module_of(event->mapping.module));
	return true;
}

static void show_companions(struct sink *first, const pc_event *event)
{
	LOCKED(&first->companions_mutex);
	vec_each (companion, &first->companions)
		if ((*companion)->call->companion.observe)
			(*companion)->call->companion.observe((*companion)->self, event);
}

static void report_dropped(struct sink *sink)
{
	union event lost = {.lost = {PC_EVENT(pc_lost_event, PC_EVENT_LOST, sink->feed->order_ns),
	                             sink->dropped_count, "profcore fell behind; lower --rate"}};
	if (sink->dropped_count)
		feed_send(sink->feed, &lost, false);
	sink->dropped_count = 0;
}

static void emit(pc_sink *table, const pc_event *given)
{
	struct sink *sink = sink_of(table);
	union event event;
	if (!take_event(sink, &event, given))
		return;
	uint32_t type = event.header.type;
	bool is_state = type == PC_EVENT_PROCESS || type == PC_EVENT_THREAD || type == PC_EVENT_MAPPING;
	if (is_state && !sink->is_companions_turn)
		show_companions(sink->first, &event.header);
	// Other events may carry any time, and simply keep their place.
	if (is_state || type == PC_EVENT_SAMPLE)
		sink->feed->order_ns = MAX(sink->feed->order_ns, event.header.time_ns);
	// The drain thread releases a mapping's module.
	enum feed_result result =
		feed_send(sink->feed, &event, type == PC_EVENT_SAMPLE && sink->drain->plan.is_live);
	if (result == FEED_TOO_LARGE)
		count_fault(sink, "an event is larger than 2 MB");
	else if (result == FEED_FULL)
		sink->dropped_count += (uint64_t)MAX(event.sample.count, 1);
	else if (sink->dropped_count)
		report_dropped(sink);
	sink->sample_count += type == PC_EVENT_SAMPLE && result == FEED_SENT;
}

static void track(pc_sink *table, const pc_event *given)
{
	union event event;
	if (take_event(sink_of(table), &event, given) && event.header.type == PC_EVENT_MAPPING)
		module_release(module_of(event.mapping.module));
}

static const pc_location *intern_location(pc_sink *table, const pc_location *location)
{
	return locations_intern(&sink_of(table)->drain->app->locations, location);
}

static uint32_t unwind(pc_sink *table, pc_walk *walk)
{
	if (PC_HAS(pc_walk, walk, frame_capacity) && walk->frames)
		return unwinding_walk(&sink_of(table)->unwinding, walk);
	count_fault(sink_of(table), "a walk has no frames, or its size is not set");
	return PC_WALK_STUCK;
}

static const pc_mapping *find_mapping(pc_sink *table, uint64_t pid, uint64_t abs_addr)
{
	struct spaces *spaces = &sink_of(table)->spaces;
	return spaces_find(spaces, spaces_get(spaces, pid), abs_addr);
}

static void advance(pc_sink *table, uint64_t time_ns)
{
	struct sink *sink = sink_of(table);
	sink->feed->order_ns = MAX(sink->feed->order_ns, time_ns);
	// The first one waits for sink_flush, since a companion may yet pause what it holds.
	if (sink != sink->first)
		feed_publish(sink->feed);
}

static pc_sink *split(pc_sink *table)
{
	struct sink *first = sink_of(table)->first, *sink = sink_create(first->drain, first->producer);
	if (!sink)
		return NULL;
	sink->first = first;
	vec_push(&first->splits, sink);
	return &sink->table;
}

struct sink *sink_create(struct drain *drain, const char *producer)
{
	struct feed *feed = feeds_open(&drain->feeds);
	if (!feed)
		return NULL;
	struct sink *sink = NEW(struct sink);
	*sink = (struct sink){
		.table = {sizeof(pc_sink), 0, emit, intern_location, unwind, find_mapping, advance, split, track},
		.drain = drain,
		.feed = feed,
		.first = sink,
		.producer = producer,
		.spaces = {&drain->app->modules, drain->spaces.source},
	};
	unwinding_init(&sink->unwinding, drain->app, &sink->spaces);
	mutex_init(&sink->companions_mutex);
	return sink;
}

void sink_start_companions(struct sink *sink, const pc_recording *recording)
{
	vec_each (companion, &sink->drain->app->active[INTERFACE_COMPANION])
		if (instance_try_start(*companion) &&
		    (*companion)->call->companion.start((*companion)->self, recording))
			vec_push(&sink->companions, *companion);
}

static void call_companions(struct sink *sink, bool is_stopping)
{
	LOCKED(&sink->companions_mutex);
	const char *producer = sink->producer;
	sink->is_companions_turn = true;
	vec_each (companion, &sink->companions) {
		const pc_companion *table = &(*companion)->call->companion;
		void (*function)(void *) = is_stopping ? table->stop : table->poll;
		sink->producer = (*companion)->section->name;
		if (function)
			function((*companion)->self);
	}
	sink->producer = producer;
	sink->is_companions_turn = false;
}

void sink_flush(struct sink *sink)
{
	call_companions(sink, false);
	feed_publish(sink->feed);
}

void sink_note(struct sink *sink, const char *format, ...)
{
	SCOPED(buffer) text = {0};
	va_list arguments;
	va_start(arguments, format);
	buffer_vformat(&text, format, arguments);
	va_end(arguments);
	emit(&sink->table,
	     &(pc_note_event){PC_EVENT(pc_note_event, PC_EVENT_NOTE, 0), buffer_text(&text)}.header);
}

void sink_close_splits(struct sink *sink)
{
	vec_each (other, &sink->splits)
		sink->sample_count += sink_destroy(*other);
	vec_deinit(&sink->splits);
}

uint64_t sink_destroy(struct sink *sink)
{
	sink_close_splits(sink);
	call_companions(sink, true);
	report_dropped(sink);
	if (sink->malformed_count)
		sink_note(sink, "%s sent %" PRIu64 " malformed events, which were skipped; in the first, %s",
		          sink->faulty_producer, sink->malformed_count, sink->first_fault);
	feed_close(sink->feed);
	uint64_t sample_count = sink->sample_count;
	unwinding_deinit(&sink->unwinding);
	spaces_deinit(&sink->spaces);
	vec_deinit(&sink->companions);
	mutex_deinit(&sink->companions_mutex);
	free(sink);
	return sample_count;
}
