// The pc_sink: checks a producer's events, and sends them into a ring of its own.
#pragma once

#include "code/symbols.h"
#include "companions.h"
#include "resolver.h"
#include "stages.h"

struct sink_plan {
	struct feeds *feeds;
	struct code *code;
	const struct roster *roster;
	bool is_live;
	bool is_beside_backend; // a pc_source's: its processes and mappings stay out of the ring
};

struct sink {
	pc_sink table;
	struct sink_plan plan;
	struct feed *feed;
	struct sink *first; // the one that this was split from, or itself
	const char *producer;
	struct spaces spaces;
	struct unwinding unwinding;
	struct stages stages;
	struct resolver resolver;
	VEC(pc_frame) frames; // of the latest pc_stack
	uint64_t sample_count, dropped_count, malformed_count;
	const char *first_fault, *faulty_producer;
	// Only in the first:
	const pc_recording *recording;
	VEC(struct sink *) splits;
	struct companions companions;
};

// NULL when there are too many rings.
struct sink *sink_create(struct sink_plan plan, const char *producer);
// Starts the stages and the companions that want to take part. `recording` must outlast the sink.
void sink_start_plugins(struct sink *sink, const pc_recording *recording);
// After each poll: gives the companions their turn, and hands the events to the drain thread.
void sink_flush(struct sink *sink);
// Once their threads have ended.
void sink_close_splits(struct sink *sink);
// Stops those plugins, and reports what was dropped or malformed. Returns how many samples came.
uint64_t sink_destroy(struct sink *sink);

PRINTF_LIKE(2, 3) void sink_note(struct sink *sink, const char *format, ...);
