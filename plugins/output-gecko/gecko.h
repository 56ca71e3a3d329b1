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
	CATEGORY_BLANK,
	CATEGORY_FIRST_LANGUAGE
};

// The format has one weight for each sample, and a profile has several.
struct weighting {
	const pc_value_column *shown;                  // gives the weight of all but waits; may be NULL
	const pc_value_column *counts, *cpu, *off_cpu; // each may be NULL
	const pc_value_column *allocated, *live;       // the heap's bytes; each may be NULL
	enum weight_type {
		WEIGHT_SAMPLES,
		WEIGHT_TIME,
		WEIGHT_OTHER
	} type;
	uint64_t interval_ns;
	bool weighs_waits;
	int64_t step; // weights are rounded to multiples of this
};

// What weight_rounded has left over in one track. Starts as {0}.
struct rounding {
	struct map remainders; // by stack
};

// Each different set of labels has a row. Those of processes come first.
struct label_sets {
	struct text_table as_json;
	size_t process_set_count;
	uint32_t *of_processes, *of_profile; // by the profile's process and label set: a row or PC_NO_ROW
};

// A frame of our own, such as [blocked]. Its row follows the profile's in frameTable.
struct label {
	const char *name;
	uint32_t category;
};

struct gecko {
	const pc_host *host;
	const pc_profile *profile;
	struct weighting weighting;
	bool has_timeline, has_cpu_tracks, has_scripts;
	size_t max_rows;
	size_t marker_stride; // one marker in this many is written
	uint64_t wait_piece_ns;
	const char *thinning_note;
	struct text_table languages;
	struct label_sets label_sets;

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

static inline int64_t row_or_minus_one(uint32_t row)
{
	return row == PC_NO_ROW ? -1 : (int64_t)row;
}

static inline void write_optional(struct json_writer *json, int64_t number)
{
	if (number < 0)
		json_null(json);
	else
		json_integer(json, number);
}

// The viewer keeps addresses in 32 bits.
static inline bool has_address(const pc_frame_row *frame)
{
	return (frame->flags & PC_FRAME_HAS_ADDRESS) && frame->module != PC_NO_ROW && frame->address <= INT32_MAX;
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
// Sums of these are short numbers. Each stack's stays within one step of the truth.
int64_t weight_rounded(const struct weighting *weighting, struct rounding *rounding, uint32_t stack,
                       int64_t weight);

// thin.c: about one sample in `factor`, with each thread's totals unchanged.
const pc_profile *profile_thinned(const pc_profile *profile, const struct weighting *weighting,
                                  uint64_t factor, struct arena *arena);

// categories.c
void languages_collect(struct gecko *gecko);
// Whether the viewer's filter for scripts keeps the frame.
bool is_script(const struct gecko *gecko, uint32_t frame);
// An enum category or a pc_category.
uint32_t frame_category(struct gecko *gecko, uint32_t frame);
void write_categories(struct gecko *gecko);

// labels.c
void label_sets_init(struct label_sets *sets, const pc_profile *profile);
void label_sets_deinit(struct label_sets *sets);
// A cell of a column. `sample` may be PC_NO_ROW.
void write_sample_labels(struct gecko *gecko, uint32_t sample);
// For the Profile Info panel.
void write_label_entries(struct gecko *gecko);

// stacks.c
void stacks_init(struct gecko *gecko);
void stacks_deinit(struct gecko *gecko);
enum category wait_category(const pc_profile *profile, uint32_t sample);
// Each gives a row of stackTable, and adds what is missing.
uint32_t stack_of_sample(struct gecko *gecko, uint32_t sample);
uint32_t stack_of_wait(struct gecko *gecko, uint32_t sample);
uint32_t stack_on_cpu_track(struct gecko *gecko, uint32_t sample);
uint32_t stack_of_gap(struct gecko *gecko);
uint32_t stack_of_free(struct gecko *gecko);

// samples.c
// A sample may be both. It then takes rows of both kinds.
bool is_wait(const struct gecko *gecko, uint32_t sample);
bool is_running(const struct gecko *gecko, uint32_t sample);
uint64_t choose_wait_piece_ns(const struct gecko *gecko);
uint64_t wait_piece_count(const struct gecko *gecko, uint32_t sample);
// Each writes the member "samples".
void write_thread_samples(struct gecko *gecko, const struct rows *samples);
void write_cpu_samples(struct gecko *gecko, const struct rows *samples);
// For a column of ours. `samples` has the sample whose amount each row carries, or PC_NO_ROW.
bool has_amounts(const pc_value_column *column, const uint32_t *samples, size_t count);
void write_own_column(struct json_writer *json, const pc_profile *profile, uint32_t value,
                      const uint32_t *samples, size_t count);

// allocations.c
// Whether the sample is a block of the heap, whose life is known.
bool is_block(const pc_profile *profile, const struct weighting *weighting, uint32_t sample);
int64_t block_size(const struct weighting *weighting, uint32_t sample);
// The member "nativeAllocations", if there are blocks.
void write_allocations(struct gecko *gecko, const struct rows *blocks);

// threads.c
// Adds the samples' stacks. False as soon as a table would pass max_rows.
bool threads_fit(struct gecko *gecko);
// The members "threads" and "counters".
void write_threads(struct gecko *gecko);

// markers.c: the members of a thread that hold them.
void write_markers(struct gecko *gecko, const struct rows *rows);

// counters.c: an item of "counters".
void write_counter(struct gecko *gecko, const pc_counter_row *counter, const char *pid, uint32_t main_thread);

// first_view.c: members of "meta". Needs a thread.
void write_first_view(struct gecko *gecko);

// meta.c
void write_meta(struct gecko *gecko);
void write_entry(struct json_writer *json, const char *label, const char *value);

// homes.c: by frame, the file that its real function belongs to, or NULL.
const char **find_home_files(const struct gecko *gecko, struct arena *arena);

// tables.c: the members "libs" and "shared", which must come last as they hold the strings.
void write_tables(struct gecko *gecko);

// sources.c: writes the text of each of `files`, or null.
void write_source_contents(struct gecko *gecko, struct text_table *files);
