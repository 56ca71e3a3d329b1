// Where the replay of a Firefox profile stands, and its clock.
#pragma once

#include "stacks.h"

// An event's time of 0 means unknown, so the file's clock is moved on.
#define TIME_BIAS_NS NS_PER_SECOND
#define MAX_TIME_NS (INT64_MAX / 4)

struct replay {
	const struct document *document;
	pc_sink *sink;
	int64_t start_ns, interval_ns;
	struct stacks shared_stacks;
	uint64_t pid, tid;
};

static inline int64_t held_time(int64_t time_ns)
{
	return MIN(MAX(time_ns, 0), MAX_TIME_NS);
}

static inline uint64_t event_time(const struct replay *replay, int64_t time_ns)
{
	return (uint64_t)MAX(held_time(time_ns), replay->start_ns) + TIME_BIAS_NS;
}

// The time of `row`, given that of the row before it.
static inline int64_t next_time(const struct tables *tables, int64_t row, int64_t previous_ns)
{
	int64_t time_ns = cell(tables, SAMPLE_TIME, row);
	if (time_ns == ABSENT)
		time_ns = previous_ns + held_time(cell(tables, SAMPLE_TIME_DELTA, row));
	return MAX(held_time(time_ns), previous_ns);
}

// These are for the thread of replay->tid.
bool emit_samples(struct replay *replay, const struct track *track, struct stacks *stacks, pc_error *error);
void emit_markers(struct replay *replay, const struct track *track, const struct texts *strings);
