// Where the replay of a Firefox profile stands, and its clock.
#pragma once

#include "stacks.h"

// An event's time of 0 means unknown, so the file's clock is moved on.
#define TIME_BIAS_NS NS_PER_SECOND
#define MAX_TIME_NS (INT64_MAX / 4)

// A track, and where it comes in the replay.
struct step {
	uint64_t process;
	enum role {
		ROLE_MAIN_THREAD,
		ROLE_THREAD,
		ROLE_COUNTER
	} role;
	const struct track *track;
};

struct block {
	uint64_t tid;
	const struct track *track;
	int64_t row, free_ns;
};

// Those of one process.
struct allocations {
	VEC(struct block) blocks; // by thread
	struct map next;          // by tid: its first block that has not been replayed
};

struct replay {
	const struct document *document;
	pc_sink *sink;
	int64_t start_ns, interval_ns;
	struct stacks shared_stacks;
	struct allocations allocations;
	uint64_t pid, tid, block_count;
};

// "412.1" is a second user of 412.
static inline uint64_t id_number(const char *id)
{
	uint64_t number = 0;
	return id && text_read_number(&id, 10, &number) && number <= INT64_MAX ? number : 0;
}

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

// values.c
void describe_values(const struct document *document, pc_sink *sink);
// Whether the tables of allocations hold this value.
bool is_allocated_bytes(const struct document *document, const char *value_name);
// Whether the format's own columns give this value, where ours is missing.
bool is_implied(const struct document *document, size_t value);
// Whether the samples' weights are this value, and whether those of waits are their time off the CPU.
bool weighs(const struct own_facts *own, const char *value_name);
bool weighs_waits(const struct own_facts *own);
// Takes an amount that is 0 or ABSENT too. `values` is sample->values.
void add_own_value(const struct own_facts *own, size_t index, int64_t amount, pc_sample_event *sample,
                   pc_value *values);
void add_own_labels(const struct own_facts *own, int64_t set, pc_sample_event *sample);

// allocations.c
void allocations_init(struct allocations *allocations, const struct step *steps, size_t count);
void allocations_deinit(struct allocations *allocations);
// The thread's until `end_ns`, which may be ABSENT.
bool emit_allocations(struct replay *replay, uint64_t tid, int64_t end_ns, pc_error *error);
// Those of threads that the file does not have.
bool emit_remaining_allocations(struct replay *replay, pc_error *error);

// These are for the thread of replay->tid.
bool emit_samples(struct replay *replay, const struct track *track, struct stacks *stacks, pc_error *error);
void emit_markers(struct replay *replay, const struct track *track, const struct texts *strings);
