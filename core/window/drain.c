#include "drain.h"

static const uint64_t tick_ns = 100 * NS_PER_MS;

static void take_event(struct drain *drain, union event *event)
{
	if (event->header.type == EVENT_LOCATION_RELEASED) {
		location_release(event->released.location);
		return;
	}
	if (!timeline_take(drain->timeline, event))
		return;
	vec_each (listener, &drain->listeners)
		if ((*listener)->call->listener.event)
			(*listener)->call->listener.event((*listener)->self, &event->header);
	if (event->header.type == PC_EVENT_SAMPLE)
		drain->recent_cpu_ns += (uint64_t)event->sample.cpu_ns;
	if (event->header.type == PC_EVENT_MAPPING)
		module_release(module_of(event->mapping.module));
}

// Early lookups must not take a CPU from the program. Samples come in batches, so it takes two quiet ticks.
static bool has_spare_cpu(struct drain *drain, uint64_t elapsed_ns)
{
	bool is_quiet = drain->recent_cpu_ns + elapsed_ns / 2 < elapsed_ns * thread_cpu_count();
	bool has_spare = !drain->timeline->plan.is_live || (drain->was_quiet && is_quiet);
	drain->was_quiet = is_quiet;
	drain->recent_cpu_ns = 0;
	return has_spare;
}

static void prefetch_new_frames(struct drain *drain)
{
	const struct window *window = drain->timeline->window;
	if (drain->prefetched_window != window->number)
		drain->prefetched_count = 0;
	drain->prefetched_window = window->number;
	for (; drain->prefetched_count < window->stacks.frames.count; drain->prefetched_count++) {
		uint64_t rel_addr;
		struct module *module =
			frame_lookup_module(&window->stacks.frames.items[drain->prefetched_count], &rel_addr);
		if (module)
			prefetcher_add(&drain->prefetcher, module, rel_addr);
	}
	prefetcher_wake(&drain->prefetcher);
}

static void tick(struct drain *drain, uint64_t elapsed_ns)
{
	vec_each (listener, &drain->listeners)
		if ((*listener)->call->listener.tick)
			(*listener)->call->listener.tick((*listener)->self);
	if (has_spare_cpu(drain, elapsed_ns) && drain->code->plan->looks_up_early)
		prefetch_new_frames(drain);
}

static void run(void *context)
{
	struct drain *drain = context;
	for (uint64_t ticked_ns = clock_now_ns(), watermark_ns = 0; watermark_ns != UINT64_MAX;) {
		feeds_wait(&drain->feeds, tick_ns);
		watermark_ns = feeds_refresh(&drain->feeds);
		// After the refresh, so that each pause is known before the samples that it covers.
		timeline_begin_round(drain->timeline, watermark_ns);
		for (union event *event; (event = feeds_take(&drain->feeds));)
			take_event(drain, event);
		timeline_end_round(drain->timeline, watermark_ns);
		if (watermark_ns != UINT64_MAX && clock_now_ns() - ticked_ns >= tick_ns) {
			tick(drain, clock_now_ns() - ticked_ns);
			ticked_ns = clock_now_ns();
		}
	}
}

void drain_init(struct drain *drain, struct code *code, struct timeline *timeline, instances listeners)
{
	*drain = (struct drain){code, timeline, listeners};
	feeds_init(&drain->feeds);
	drain->feeds.has_listeners = listeners.count;
	prefetcher_init(&drain->prefetcher, code);
	timeline_begin_input(timeline, ++code->input_count);
	vec_each (listener, &listeners) {
		const pc_listener *call = &(*listener)->call->listener;
		code->locations.keeps_all |= call->event && !(call->flags & PC_LISTENER_USES_IDS);
		timeline->keeps_totals |= call->flags & PC_LISTENER_WANTS_TOTALS;
	}
}

bool drain_start(struct drain *drain, pc_error *error)
{
	return thread_start(&drain->thread, "drain", run, drain, error);
}

void drain_join(struct drain *drain)
{
	thread_join(&drain->thread);
}

void drain_deinit(struct drain *drain)
{
	prefetcher_deinit(&drain->prefetcher);
	feeds_deinit(&drain->feeds);
}
