// Follows the events in order, files each in the windows that are open, and seals those whose time is up.
// It is the drain thread's own while that runs.
#pragma once

#include "captures.h"
#include "pauses.h"

struct timeline_plan {
	bool is_live;
	bool wants_times;
	bool wants_samples;   // false when only captures will be looked at
	uint64_t duration_ns; // of a live recording, or 0
	uint64_t every_ns;    // the length of a window, or 0 for one window
	// A busy taker makes the open window go on for another period.
	bool (*is_busy)(void *context);
	void (*take_window)(void *context, struct window *window);
	void *context;
};

struct timeline {
	struct timeline_plan plan;
	const struct locations *locations;
	struct spaces spaces;
	struct tasks tasks;
	struct facts facts;
	struct window *window;
	struct pauses pauses;
	struct captures captures;
	bool keeps_totals; // of what processes have held
	struct input_times {
		uint64_t start_ns, start_unix_ns, duration_ns; // as the recording or the file declared them
		uint64_t first_ns, last_ns;                    // of its samples
		bool has_start;
	} times;
};

void timeline_init(struct timeline *timeline, const struct timeline_plan *plan, struct locations *locations);
void timeline_deinit(struct timeline *timeline);
// For each recording or file.
void timeline_begin_input(struct timeline *timeline, uint64_t input_number);
// No event still to come is earlier than the watermark, which is UINT64_MAX in the last round.
void timeline_begin_round(struct timeline *timeline, uint64_t watermark_ns);
// May move or shorten a sample. False for one that is left out.
bool timeline_take(struct timeline *timeline, union event *event);
void timeline_end_round(struct timeline *timeline, uint64_t watermark_ns);
// After the last input. The caller owns the window.
struct window *timeline_seal(struct timeline *timeline);

// Any thread may call this. Waits for a sealed window of the next `duration_ns`; NULL when the recording is
// over.
struct window *timeline_capture(struct timeline *timeline, uint64_t duration_ns, pc_question_fn *is_wanted,
                                void *context);
