#include "sink.h"

static struct sink *sink_of(pc_sink *table)
{
	return CONTAINER_OF(table, struct sink, table);
}

static void count_fault(struct sink *sink, const char *fault)
{
	if (!sink->malformed_count++) {
		sink->first_fault = fault;
		sink->faulty_producer =
			sink->companions.in_turn ? sink->companions.in_turn->section->name : sink->producer;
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
			is_jit ? NULL : &modules_intern(&sink->plan.code->modules, event->mapping.module)->about;
	}
	spaces_follow(&sink->spaces, &event->header);
	if (event->header.type == PC_EVENT_MAPPING && event->mapping.module)
		unwinding_keep(&sink->unwinding, module_of(event->mapping.module));
	return true;
}

static void report_dropped(struct sink *sink)
{
	union event lost = {.lost = {PC_EVENT(pc_lost_event, PC_EVENT_LOST, sink->feed->order_ns),
	                             sink->dropped_count, "profcore fell behind; lower --rate"}};
	if (sink->dropped_count)
		feed_send(sink->feed, &lost, false);
	sink->dropped_count = 0;
}

static void send_event(struct sink *sink, const union event *event)
{
	bool is_sample = event->header.type == PC_EVENT_SAMPLE;
	bool may_drop = is_sample && sink->plan.is_live && !sink->plan.is_beside_backend;
	enum feed_result result = feed_send(sink->feed, event, may_drop);
	if (result == FEED_TOO_LARGE)
		count_fault(sink, "an event is larger than 2 MB");
	else if (result == FEED_FULL)
		sink->dropped_count += (uint64_t)MAX(event->sample.count, 1);
	else if (sink->dropped_count)
		report_dropped(sink);
	sink->sample_count += is_sample && result == FEED_SENT;
}

// The backend says which processes and threads there are. A source may only name them.
static bool stays_with_source(struct sink *sink, const union event *event)
{
	if (event->header.type == PC_EVENT_MAPPING) {
		module_release(module_of(event->mapping.module));
		return true;
	}
	if (event->header.type == PC_EVENT_PROCESS && event->process.change == PC_CHANGE_END)
		resolver_reset(&sink->resolver, sink->feed);
	else if (event->header.type == PC_EVENT_PROCESS && event->process.change != PC_CHANGE_NAME)
		sink->feed->program_start_ns = event->header.time_ns;
	return (event->header.type == PC_EVENT_PROCESS ? event->process.change : event->thread.change) !=
	       PC_CHANGE_NAME;
}

static void emit_state(struct sink *sink, const union event *event)
{
	sink->feed->order_ns = MAX(sink->feed->order_ns, event->header.time_ns);
	if (sink->plan.is_beside_backend && stays_with_source(sink, event))
		return;
	if (!sink->companions.in_turn)
		companions_show(&sink->first->companions, &event->header);
	// The drain thread releases a mapping's module.
	send_event(sink, event);
}

// Only a window takes a pc_stack as it is.
static void spell_out_stack(struct sink *sink, pc_sample_event *sample)
{
	for (sink->frames.count = 0; sample->stack; sample->stack = sample->stack->caller)
		vec_push(&sink->frames, (pc_frame){PC_FRAME_LOCATION, .location = sample->stack->location});
	sample->frames = sink->frames.items;
	sample->frame_count = (uint32_t)sink->frames.count;
}

static void emit_sample(struct sink *sink, union event *event)
{
	sink->feed->order_ns = MAX(sink->feed->order_ns, event->header.time_ns);
	if (event->sample.stack &&
	    (sink->stages.list.count || sink->plan.feeds->has_listeners || event->sample.held_address))
		spell_out_stack(sink, &event->sample);
	stages_show(&sink->stages, event);
	const char *fault = sink->stages.list.count ? event_fault(event) : NULL;
	if (fault) {
		count_fault(sink, fault);
		return;
	}
	if (sink->plan.is_beside_backend || event->sample.held_address)
		resolver_resolve(&sink->resolver, &event->sample, &sink->spaces, sink->feed);
	send_event(sink, event);
}

static void emit(pc_sink *table, const pc_event *given)
{
	struct sink *sink = sink_of(table);
	union event event;
	if (!take_event(sink, &event, given))
		return;
	if (event.header.type == PC_EVENT_SAMPLE) {
		emit_sample(sink, &event);
	} else if (event_is_state(&event)) {
		emit_state(sink, &event);
		// Afterwards, so that what a stage emits about a new process follows it.
		stages_show(&sink->stages, &event);
	} else {
		// These may carry any time, and simply keep their place.
		send_event(sink, &event);
	}
}

static void track(pc_sink *table, const pc_event *given)
{
	union event event;
	if (!take_event(sink_of(table), &event, given))
		return;
	if (event_is_state(&event))
		stages_show(&sink_of(table)->stages, &event);
	if (event.header.type == PC_EVENT_MAPPING)
		module_release(module_of(event.mapping.module));
}

static const pc_location *intern_location(pc_sink *table, const pc_location *location)
{
	return locations_intern(&sink_of(table)->plan.code->locations, location);
}

static const pc_stack *add_stack(pc_sink *table, const pc_stack *caller, const pc_location *location)
{
	return locations_add_stack(&sink_of(table)->plan.code->locations, caller, location);
}

static const pc_location *hold_location(pc_sink *table, const pc_location *location)
{
	return locations_hold(&sink_of(table)->plan.code->locations, location);
}

static void release_location(pc_sink *table, const pc_location *location)
{
	feed_release_location(sink_of(table)->feed, location);
}

static uint32_t unwind(pc_sink *table, pc_walk *walk)
{
	if (PC_HAS(pc_walk, walk, frame_capacity) && walk->frames)
		return stages_walk(&sink_of(table)->stages, walk);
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
	// The backend's first sink waits for sink_flush, as a companion may yet ask to pause its samples.
	if (sink != sink->first || sink->plan.is_beside_backend)
		feed_publish(sink->feed);
}

static pc_sink *split(pc_sink *table)
{
	struct sink *first = sink_of(table)->first, *sink = sink_create(first->plan, first->producer);
	if (!sink)
		return NULL;
	sink->first = first;
	vec_push(&first->splits, sink);
	stages_open(&sink->stages, roster_team(sink->plan.roster, PC_STAGE), first->recording, &sink->table);
	return &sink->table;
}

struct sink *sink_create(struct sink_plan plan, const char *producer)
{
	struct feed *feed = feeds_open(plan.feeds);
	if (!feed)
		return NULL;
	struct sink *sink = NEW(struct sink);
	*sink = (struct sink){
		.table = {sizeof(pc_sink), 0, emit, intern_location, unwind, find_mapping, advance, split, track,
	              hold_location, release_location, .add_stack = add_stack},
		.plan = plan,
		.feed = feed,
		.first = sink,
		.producer = producer,
		.spaces = {&plan.code->modules, plan.code->input_count},
		.stages = {.unwinding = &sink->unwinding},
		.resolver = {&plan.code->locations},
	};
	unwinding_init(&sink->unwinding, roster_team(plan.roster, PC_UNWINDER), &sink->spaces);
	companions_init(&sink->companions);
	return sink;
}

void sink_start_plugins(struct sink *sink, const pc_recording *recording)
{
	sink->recording = recording;
	stages_open(&sink->stages, roster_team(sink->plan.roster, PC_STAGE), recording, &sink->table);
	if (!sink->plan.is_beside_backend)
		companions_start(&sink->companions, roster_team(sink->plan.roster, PC_COMPANION), recording);
}

void sink_flush(struct sink *sink)
{
	companions_take_turns(&sink->companions, false);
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
	companions_take_turns(&sink->companions, true);
	stages_close(&sink->stages);
	resolver_reset(&sink->resolver, sink->feed);
	report_dropped(sink);
	if (sink->malformed_count)
		sink_note(sink, "%s sent %" PRIu64 " malformed events, which were skipped; in the first, %s",
		          sink->faulty_producer, sink->malformed_count, sink->first_fault);
	feed_close(sink->feed);
	uint64_t sample_count = sink->sample_count;
	unwinding_deinit(&sink->unwinding);
	spaces_deinit(&sink->spaces);
	vec_deinit(&sink->frames);
	companions_deinit(&sink->companions);
	free(sink);
	return sample_count;
}
