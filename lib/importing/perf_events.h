// What a sample of one of Linux perf's events weighs, alike in perf.data and in perf script's text.
#pragma once

#include "importing/importing.h"

#define PERF_EVENTS_OPTION \
	{ \
		"event", "Import only the samples of this event, such as cycles. The default is all events", \
			PC_OPTION_TEXT \
	}

#define PERF_LOSS_REASON "perf could not keep up; record at a lower rate, or with larger buffers (-m)"
// The default of kernel.perf_event_max_stack. A call chain of this length was cut.
#define PERF_MAX_CHAIN 127

struct perf_event {
	const char *name; // without modifiers, and the same for every type of core
	bool is_clock, is_wanted, has_periods;
	uint64_t sample_count;
};

// Starts as {.wanted = the option's text}.
struct perf_events {
	const char *wanted;
	VEC(struct perf_event) events; // one for each of `names`
	struct text_table names;
};

void perf_events_deinit(struct perf_events *events);
// The index of the event that perf spells so: "cycles:ppp", "cpu_core/cycles/u", "sched:sched_switch".
uint32_t perf_events_add(struct perf_events *events, const char *spelling);
// Emits one sample of an event, unless the user wants another. `period` is 0 when it is not known.
void perf_events_emit(struct perf_events *events, uint32_t index, uint64_t period, pc_sample_event sample,
                      const struct frame_list *frames, pc_sink *sink);
// Picks the value to show and notes a mix of events. Fails if the wanted event has no samples.
bool perf_events_finish(struct perf_events *events, pc_sink *sink, pc_error *error);
