// From a sealed window to a pc_profile. Each step has a file of its own, and they run in this order.
#pragma once

#include "code/symbols.h"
#include "window/window.h"

// What it takes to make a profile.
struct profile_maker {
	const struct profile_plan *plan;
	struct code *code;
	const instances *inspectors;
	struct log *log;
	const struct record_plan *recording; // NULL for files
};

// A window's frame once it has been looked up.
struct named_frame {
	pc_location location; // with at least one symbol; its texts are the window's
	bool is_unnamed;
};

struct profile {
	pc_profile table;
	const struct profile_maker *maker;
	const struct profile_plan *plan;
	struct window *window;     // keeps the samples, markers and texts
	struct named_frame *named; // for each of the window's frames that a sample uses
	VEC(pc_process_row) processes;
	VEC(pc_thread_row) threads;
	VEC(const pc_module *) modules;
	VEC(pc_function_row) functions;
	VEC(pc_line_row) lines;
	VEC(pc_frame_row) frames;
	VEC(pc_stack_row) stacks;
	VEC(pc_value_column) values;
	VEC(pc_counter_row) counters;
	VEC(const char *) frame_languages;
	VEC(pc_value_info) value_infos;
	VEC(pc_label_set_row) process_labels;
	bool was_emptied;      // the filters left no sample
	bool is_outside_range; // a window that ends before --from or starts after --to
};

// Takes over the window.
struct profile *profile_create(const struct profile_maker *maker, struct window *window);
void profile_destroy(struct profile *profile);

// jit.c: gives generated code the addresses that it had when each sample was taken.
void profile_place_jit(struct profile *profile);
// threads.c: makes the process and thread rows that pass the filters. Samples, markers and counters
// then name those rows, and count time from the start.
void profile_add_threads(struct profile *profile);
// names.c: fills `named`.
void profile_name_frames(struct profile *profile);
// range.c: makes the profile that of the time between --from and --to.
void profile_cut_to_range(struct profile *profile);
// filters.c: that range, focus, ignore and folding.
void profile_filter(struct profile *profile);
// notes.c: says what lowers trust in the finished tables.
void profile_add_notes(struct profile *profile);

// For the steps: drops the samples whose thread has been set to PC_NO_ROW.
void window_drop_samples(struct window *window);
// For each node, whether a sample's stack passes through it. The caller frees the result.
bool *window_used_nodes(const struct window *window);
// What to say when the filters have left no sample.
const char *filter_advice(const struct profile_plan *plan);
// Whether --label keeps a sample.
bool filter_fits_labels(const struct profile *profile, pc_label_set_row process_labels, uint32_t label_set);
// Whether a name, or an id in decimal, matches one of the patterns.
bool filter_matches(const texts *patterns, const char *name, const uint64_t *id);
