/* Where a backend or an importer puts its events: the writing end of one ring.
 *
 * One thread at a time may use a sink. It follows the mappings that pass through it, so no backend
 * needs to. When the ring is full an importer waits, and a live backend's samples are dropped and
 * counted. */
#ifndef PROFCORE_SINK_H
#define PROFCORE_SINK_H

#include "unwinder.h"

typedef struct pc_sink pc_sink;

struct pc_sink {
	uint32_t size;
	uint32_t reserved;
	/* A malformed event is skipped, and the summary names the plugin that sent it. */
	void (*emit)(pc_sink *sink, const pc_event *event);
	/* Returns a copy that lasts for the whole run, for PC_FRAME_LOCATION; equal locations give the
	 * same pointer. One with a module and an address but no symbols gets symbolized. */
	const pc_location *(*intern_location)(pc_sink *sink, const pc_location *location);
	/* Appends the frame of walk->pc and its callers. Returns a pc_walk_result. */
	uint32_t (*unwind)(pc_sink *sink, pc_walk *walk);
	/* What is mapped there now, or NULL. The result lasts until the next event. */
	const pc_mapping *(*find_mapping)(pc_sink *sink, uint64_t pid, uint64_t abs_addr);
	/* Promises that no earlier sample follows. A live backend calls it each time that it polls,
	 * even when idle: windows close and rings merge by it. */
	void (*advance)(pc_sink *sink, uint64_t time_ns);
	/* Another sink for another thread, to be asked for before any event. Each must then get its
	 * events in time order, and be left alone once pc_backend.stop returns. */
	pc_sink *(*split)(pc_sink *sink);
	/* Follows a process or mapping event that another sink of a split emits. */
	void (*track)(pc_sink *sink, const pc_event *event);
};

/* A frame that is only a name. `category` is a pc_category. */
static inline pc_frame pc_named_frame(pc_sink *sink, const char *name, uint32_t category)
{
	pc_symbol symbol = {name, NULL, NULL, 0, 0};
	pc_location location = {sizeof(pc_location), 0, NULL, 0, 0, 0, &symbol, 1, category};
	pc_frame frame = {PC_FRAME_LOCATION, {0}};
	frame.location = sink->intern_location(sink, &location);
	return frame;
}

#endif
