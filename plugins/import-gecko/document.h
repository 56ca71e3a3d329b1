// What import-gecko keeps of a processed profile. Versions differ mostly in which columns there are and
// in whether a table is a thread's own or shared, so each owner has room for every column.
#pragma once

#include "base/error.h"
#include "base/hash.h"
#include <profcore/profcore.h>

// A cell that is null, or is not there.
#define ABSENT INT64_MIN
#define MAX_OWN_VALUES 64
// Weights are read in millionths, and so milliseconds in nanoseconds.
#define WEIGHT_ONE 1000000

enum column_id {
	STACK_FRAME,
	STACK_PREFIX,
	STACK_PREFIX_OFFSET,
	FRAME_FUNCTION,
	FRAME_LIB,
	FRAME_ADDRESS,
	FRAME_NATIVE_SYMBOL,
	FRAME_INLINE_DEPTH,
	FRAME_LINE,
	FRAME_CATEGORY,
	FRAME_SUBCATEGORY,
	FRAME_PLACE,
	FRAME_FLAGS,
	FUNCTION_NAME,
	FUNCTION_RESOURCE,
	FUNCTION_FILE_NAME,
	FUNCTION_SOURCE,
	FUNCTION_LINE,
	FUNCTION_OWN_LINE,
	FUNCTION_IS_SCRIPT,
	FUNCTION_IS_ADDED,
	FUNCTION_FLAGS,
	RESOURCE_LIB,
	SOURCE_FILE_NAME,
	PLACE_SOURCE,
	PLACE_LINE,
	SYMBOL_ADDRESS,
	SYMBOL_SIZE,
	SAMPLE_STACK,
	SAMPLE_TIME,
	SAMPLE_TIME_DELTA,
	SAMPLE_CPU_DELTA,
	SAMPLE_WEIGHT,
	SAMPLE_LARGE_WEIGHT, // whole, where SAMPLE_WEIGHT's millionths do not fit
	SAMPLE_COUNT,
	SAMPLE_NUMBER,
	ALLOCATION_STACK,
	ALLOCATION_TIME,
	ALLOCATION_WEIGHT,
	ALLOCATION_ADDRESS,
	ALLOCATION_THREAD,
	MARKER_NAME,
	MARKER_START,
	MARKER_END,
	MARKER_PHASE,
	COLUMN_COUNT
};

struct column {
	int64_t *items;
	size_t count, capacity;
};

struct texts {
	const char **items;
	size_t count, capacity;
};

struct tables {
	struct column columns[COLUMN_COUNT];
	struct texts strings;
};

// What output-gecko adds to a table.
struct own_columns {
	VEC(struct column) values;
	struct column labels;
};

// A member of a marker's data: `text`, or else `number`.
struct marker_field {
	size_t marker;
	const char *key, *text;
	double number;
};

// A thread or a counter.
struct track {
	const char *name, *process_name, *pid, *tid, *weight_type, *category;
	bool is_main;
	int64_t start_ns, end_ns, process_start_ns, process_end_ns;
	int64_t process_labels;
	struct tables tables;
	struct own_columns own_samples, own_allocations;
	struct texts marker_types;
	VEC(struct marker_field) marker_fields;
};

struct tracks {
	struct track *items;
	size_t count, capacity;
};

// The member meta.profcore.
struct own_facts {
	bool is_present, has_timeline;
	bool is_cut; // the viewer saved a range of the file, without our columns
	int64_t interval_ns, duration_ns, default_value, weight_value;
	int64_t first_added_frame; // in the first release's files, frames from this row on are its labels
	struct texts value_names, value_units, note_kinds;
	VEC(pc_value_info) value_infos;
	VEC(pc_label) labels;
	VEC(size_t) label_set_ends;
};

struct document {
	int64_t version, interval_ns, unix_time_ns, start_ns, end_ns;
	bool has_allocations;
	const char *product;
	struct own_facts own;
	struct texts categories, category_languages, notes;
	VEC(pc_metadata_row) metadata;
	struct map string_fields; // by field_key: the markers' fields that index the strings
	VEC(pc_module) libs;
	struct tables shared;
	struct tracks threads, counters;
	struct text_table texts; // owns every text above
};

bool document_read(struct document *document, pc_input *input, pc_error *error);
void document_deinit(struct document *document);

static inline int64_t column_at(const struct column *column, int64_t row)
{
	return (uint64_t)row < column->count ? column->items[row] : ABSENT;
}

static inline int64_t cell(const struct tables *tables, enum column_id id, int64_t row)
{
	return column_at(&tables->columns[id], row);
}

// NULL when there is no such row.
static inline const char *text_at(const struct texts *texts, int64_t row)
{
	return (uint64_t)row < texts->count ? texts->items[row] : NULL;
}

// Older versions, in which each thread has its own stacks, are not read for allocations.
static inline bool has_allocations(const struct track *track)
{
	return track->tables.columns[ALLOCATION_WEIGHT].count && !track->tables.columns[STACK_FRAME].count;
}

static inline size_t own_value_count(const struct own_facts *own)
{
	return MIN(own->value_names.count, MAX_OWN_VALUES);
}

// NULL if the table has none for this value.
static inline const struct column *own_column(const struct own_columns *columns, size_t value)
{
	return value < columns->values.count && columns->values.items[value].count ? &columns->values.items[value]
	                                                                           : NULL;
}

static inline pc_label_set_row own_label_set(const struct own_facts *own, int64_t set)
{
	if ((uint64_t)set >= own->label_set_ends.count || !own->labels.count)
		return (pc_label_set_row){0};
	size_t first = set ? own->label_set_ends.items[set - 1] : 0;
	return (pc_label_set_row){own->labels.items + first, own->label_set_ends.items[set] - first};
}

static inline uint64_t field_key(const char *marker_type, const char *key)
{
	return hash_text(hash_text(0, marker_type), key);
}
