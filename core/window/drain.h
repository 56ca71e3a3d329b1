// The drain thread: takes events from the rings, shows them to the listeners, and has them filed.
#pragma once

#include "code/prefetch.h"
#include "events/feeds.h"
#include "timeline.h"

struct drain {
	struct code *code;
	struct timeline *timeline;
	instances listeners;
	struct feeds feeds;
	struct thread thread;
	struct prefetcher prefetcher;
	uint64_t prefetched_window;
	size_t prefetched_count;
	uint64_t recent_cpu_ns; // sampled since the last tick
	bool was_quiet;
};

// One serves one recording or file: make it, make the sinks, start it, destroy the sinks, then join it.
void drain_init(struct drain *drain, struct code *code, struct timeline *timeline, instances listeners);
bool drain_start(struct drain *drain, pc_error *error);
void drain_join(struct drain *drain);
void drain_deinit(struct drain *drain);
