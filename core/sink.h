// The producer's side of a recording or an import: the pc_sink, and the companions beside it.
#pragma once

#include "drain.h"
#include "unwinding.h"

struct sink {
	pc_sink table;
	struct drain *drain;
	struct feed *feed;
	struct sink *first; // the one that this was split from, or itself
	const char *producer;
	struct spaces spaces;
	struct unwinding unwinding;
	uint64_t sample_count, dropped_count, malformed_count;
	const char *first_fault, *faulty_producer;
	// Only in the first:
	VEC(struct sink *) splits;
	instances companions;
	bool is_companions_turn;
	struct mutex companions_mutex; // splits show them events from other threads
};

struct sink *sink_create(struct drain *drain, const char *producer);
// Starts those companions that want to take part.
void sink_start_companions(struct sink *sink, const pc_recording *recording);
// After each poll: gives the companions their turn, and hands the events to the drain thread.
void sink_flush(struct sink *sink);
// Once their threads have ended.
void sink_close_splits(struct sink *sink);
// Stops the companions, and reports what was dropped or malformed. Returns how many samples came.
uint64_t sink_destroy(struct sink *sink);

PRINTF_LIKE(2, 3) void sink_note(struct sink *sink, const char *format, ...);
