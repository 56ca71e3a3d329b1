// The drain thread: takes events from the rings, shows them to the listeners, and files them in the
// windows that are open.
#pragma once

#include "feeds.h"
#include "prefetch.h"
#include "window.h"

struct drain_plan {
	bool is_live;
	bool wants_timeline;
	bool wants_samples; // false when only captures will be looked at
	instances listeners;
	uint64_t every_ns; // the length of a window, or 0 for one window
	// On the drain thread. A busy taker makes the open window go on for another period.
	bool (*is_busy)(void *context);
	void (*take_window)(void *context, struct window *window);
	void *context;
};

struct drain {
	struct app *app;
	struct drain_plan plan;
	struct feeds feeds;
	struct thread thread;
	struct prefetcher prefetcher;

	// The drain thread's own while it runs.
	struct spaces spaces;
	struct tasks tasks;
	struct facts facts;
	struct text_table texts;
	struct window *window;
	size_t prefetched_count;
	uint64_t recent_cpu_ns; // sampled since the last tick
	bool is_quiet;
	VEC(struct capture *) captures;
	VEC(struct pause {
		uint64_t time_ns;
		bool is_paused;
	}) pauses; // still to take effect
	struct source_times {
		uint64_t start_ns, start_unix_ns, duration_ns; // as the source declared them
		uint64_t first_ns, last_ns;                    // of its samples
		bool has_start;
	} times;
	uint64_t resumed_ns, deadline_ns;
	bool is_paused, was_ever_paused;

	// Requests from other threads.
	struct mutex mutex;
	struct condition capture_done;
	VEC(struct pause) new_pauses;
	VEC(struct capture *) new_captures;
	bool is_running;
};

struct drain *drain_create(struct app *app, const struct drain_plan *plan);
void drain_destroy(struct drain *drain);

// A source is a live recording or one file: make its sink, start, destroy the sink, then finish.
bool drain_start(struct drain *drain, pc_error *error);
void drain_finish(struct drain *drain);
// After the last source. The caller owns the window.
struct window *drain_seal(struct drain *drain);

// Any thread may call these.
void drain_set_paused(struct drain *drain, uint64_t time_ns, bool is_paused);
// Waits for a sealed window of the next `duration_ns`. NULL when the recording is over.
struct window *drain_capture(struct drain *drain, uint64_t duration_ns);
