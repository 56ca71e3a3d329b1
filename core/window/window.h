// The events of one span of a run, before they have names. The drain thread fills a window, seals it,
// and hands it to whoever makes the profile.
#pragma once

#include "base/buffer.h"
#include "facts.h"
#include "stacks.h"
#include "tasks.h"

enum {
	COLUMN_SAMPLES,
	COLUMN_CPU,
	COLUMN_OFF_CPU,
	// These two are no values, but must follow their samples as values do.
	COLUMN_HELD_ADDRESS,
	COLUMN_HELD_NS,
	FIRST_OWN_COLUMN,
	MOST_VALUES = 64,
	MOST_COLUMNS = MOST_VALUES + 2,
	MOST_NOTES = 200 // from the sources. The core's own always follow
};

struct column {
	const char *name, *unit;
	VEC(int64_t) amounts; // empty until some sample has this value
	bool is_present;
	pc_value_info info;
};

struct counter {
	const char *name, *unit;
	uint32_t process;
	VEC(pc_counter_point) points;
};

// A task as it stood when the window was sealed. Times count from the start.
struct task_copy {
	uint32_t serial;
	uint32_t process; // a thread's process's serial; PC_NO_ROW in a process
	uint64_t id, start_ns, end_ns, origin_ns;
	const char *name, *arguments;
	pc_label_set_row labels;
	bool is_optional; // it was replaced by exec or ended earlier, so it shows only if it has samples
};

// Samples, markers and counters name their task by serial, and keep their source's clock. All texts
// are valid UTF-8, and equal ones have equal pointers.
struct window {
	const struct locations *locations;
	uint64_t number; // from 1; 0 in a capture
	uint64_t start_ns, end_ns;
	bool has_timeline;
	bool has_late_samples; // so they are not in time order
	struct text_table texts;
	struct arena arena;
	struct buffer scratch;
	struct stacks stacks;
	VEC(pc_sample_row) samples;
	struct row_index sample_index; // for summing equal ones
	VEC(struct column) columns;
	VEC(pc_label_set_row) label_sets;
	struct row_index label_index;
	VEC(pc_marker_row) markers;
	VEC(struct counter) counters;
	struct row_index counter_index;
	VEC(struct loss {
		const char *reason;
		uint64_t count;
	}) losses;
	VEC(const char *) notes, note_kinds;
	// Set when it is sealed:
	struct facts facts;
	uint64_t offset_ns; // from the start of the recording
	VEC(struct task_copy) tasks;
	const char *fallback_name; // for a process that has neither a name nor a pid
};

// Without a timeline, equal samples are summed on arrival.
struct window *window_create(const struct locations *locations, uint64_t start_ns, uint64_t end_ns,
                             bool has_timeline);
void window_destroy(struct window *window);
// A valid, interned copy. NULL gives NULL.
const char *window_text(struct window *window, const char *text);

void window_describe_value(struct window *window, const pc_value_event *value);
// All that have been described so far.
void window_describe_values(struct window *window, const struct facts *facts);
// Returns its row. The levels of what is held wait for window_add_levels.
size_t window_add_sample(struct window *window, const pc_sample_event *sample, uint32_t thread,
                         const struct spaces *spaces);
void window_add_levels(struct window *window, const pc_sample_event *sample, size_t row);
void window_set_held_time(struct window *window, size_t row, uint64_t release_ns);
void window_add_marker(struct window *window, const pc_marker_event *marker, uint32_t thread);
void window_add_counter(struct window *window, const pc_counter_event *counter, uint32_t process);
void window_add_loss(struct window *window, const pc_lost_event *lost);
// `kind` may be NULL.
void window_keep_note(struct window *window, const char *kind, const char *text);
PRINTF_LIKE(2, 3) void window_add_note(struct window *window, const char *format, ...);
void window_seal(struct window *window, const struct facts *facts, const struct tasks *tasks);
