// The Firefox Profiler's processed format, version 70. docs/formats.md says what the file holds.
#pragma once

#include "base/hash.h"
#include "json/writer.h"
#include <profcore/profcore.h>

enum {
	MS_DECIMALS = 6, // for nanoseconds written as milliseconds
	US_DECIMALS = 3
};

// Those of pc_category come first.
enum category {
	CATEGORY_BLOCKED = PC_CATEGORY_OTHER + 1,
	CATEGORY_PREEMPTED,
	CATEGORY_WAITING,
	CATEGORY_COUNT
};

// The format has one weight for each sample, and a profile has several.
struct weighting {
	const pc_value_column *shown;                  // gives the weight of all but waits; may be NULL
	const pc_value_column *counts, *cpu, *off_cpu; // each may be NULL
	enum weight_type {
		WEIGHT_SAMPLES,
		WEIGHT_TIME,
		WEIGHT_OTHER
	} type;
	uint64_t interval_ns;
};

// A frame of our own, such as [blocked]. Its rows follow the profile's in funcTable and frameTable.
struct label {
	const char *name;
	uint32_t category;
};

struct gecko {
	const pc_host *host;
	const pc_profile *profile;
	struct weighting weighting;
	bool has_timeline, has_cpu_tracks;
	size_t max_rows;
	size_t marker_stride; // one marker in this many is written
	const char *thinning_note;

	// A frame of the profile takes a row of frameTable for each function that is active there.
	uint32_t *first_frame_rows;
	uint32_t frame_row_count;
	VEC(struct label) labels;
	struct map label_rows;
	VEC(pc_stack_row) stacks;
	uint32_t *plain_stacks;      // by the profile's stack: its row plus one
	struct map rooted_stacks;    // the same by root and stack
	struct map label_stacks;     // the same by parent and label
	VEC(uint32_t) missing_nodes; // scratch
	struct text_table strings;
	struct json_writer json;
};

// Rows of the profile, grouped by the track that shows them.
struct rows {
	uint32_t *items;
	size_t count, capacity;
};

// Writes the column `key`, with `call` writing the value of each `row`.
#define WRITE_COLUMN(json, key, length, call) \
	do { \
		json_begin_array(json_key(json, key)); \
		for (size_t row = 0; row < (length); row++) \
			(call); \
		json_end_array(json); \
	} while (0)

static inline void end_table(struct json_writer *json, size_t length)
{
	json_integer(json_key(json, "length"), (int64_t)length);
	json_end_object(json);
}

static inline void write_time(struct json_writer *json, uint64_t time_ns)
{
	if (time_ns == PC_NO_TIME)
		json_null(json);
	else
		json_fixed(json, (int64_t)time_ns, MS_DECIMALS);
}

static inline void write_string(struct gecko *gecko, const char *text)
{
	json_integer(&gecko->json, text_table_add(&gecko->strings, text));
}

static inline int64_t amount_of(const pc_value_column *column, uint32_t sample)
{
	return column ? column->amounts[sample] : 0;
}

// weights.c
struct weighting weighting_choose(const pc_profile *profile);
// The same choice among a copy of the columns.
struct weighting weighting_moved(struct weighting weighting, const pc_value_column *from,
                                 const pc_value_column *to);
// Weights are fixed-point numbers with this many decimals.
unsigned weight_decimals(const struct weighting *weighting);
int64_t weight_of_sample(const struct weighting *weighting, uint32_t sample);
int64_t weight_of_wait(const struct weighting *weighting, int64_t duration_ns);
// Whether the format's own columns leave this one out, so that it needs a column of ours.
bool needs_own_column(const struct gecko *gecko, const pc_value_column *column);

// thin.c: about one sample in `factor`, with each thread's totals unchanged.
const pc_profile *profile_thinned(const pc_profile *profile, uint64_t factor, struct arena *arena);

// stacks.c
void stacks_init(struct gecko *gecko);
void stacks_deinit(struct gecko *gecko);
// An enum category or a pc_category.
uint32_t frame_category(const pc_profile *profile, const pc_frame_row *frame);
// Each gives a row of stackTable, and adds what is missing.
uint32_t stack_of_sample(struct gecko *gecko, uint32_t sample);
uint32_t stack_of_wait(struct gecko *gecko, uint32_t sample);
uint32_t stack_on_cpu_track(struct gecko *gecko, uint32_t sample);

// threads.c
// Adds every stack that write_threads will need. False as soon as a table would pass max_rows.
bool threads_fit(struct gecko *gecko);
// The members "threads" and "counters".
void write_threads(struct gecko *gecko);

// markers.c: the members of a thread that hold them.
void write_markers(struct gecko *gecko, const struct rows *rows);

// counters.c: an item of "counters".
void write_counter(struct json_writer *json, const pc_counter_row *counter, const char *pid,
                   uint32_t main_thread);

// meta.c
void write_meta(struct gecko *gecko);

// tables.c: the members "libs" and "shared", which must come last as they hold the strings.
void write_tables(struct gecko *gecko);

// sources.c: writes the text of each of `files`, or null.
void write_source_contents(struct gecko *gecko, const struct text_table *files);
