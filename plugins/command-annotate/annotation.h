// Where in one function its samples fell.
#pragma once

#include "calltree/calltree.h"
#include "calltree/measure.h"

// A profile's tree of frames, weighed.
struct frame_tree {
	const pc_profile *profile;
	struct frame_node {
		int64_t self, total;
		uint32_t first_child, next_sibling;
	} * nodes; // one for each stack
	uint32_t first_root;
};

// A source line, an instruction, or any other place that frames can be counted toward.
struct spot {
	int64_t self, total; // a recursive stack counts once in the total
	uint32_t active;
};

// The row of the spot that a frame belongs to at one level of inlining, or NO_ROW.
typedef uint32_t spot_fn(const void *context, const pc_frame_row *frame, uint32_t level);

void frame_tree_init(struct frame_tree *tree, const pc_profile *profile, const int64_t *amounts);
void frame_tree_tally(const struct frame_tree *tree, spot_fn *spot_of, const void *context,
                      struct spot *spots);
void frame_tree_deinit(struct frame_tree *tree);

struct annotation {
	const pc_host *host;
	const pc_profile *profile;
	const pc_value_column *measure;
	const struct frame_tree *frames;
	const uint32_t *function_of_row; // from the profile's functions to the call tree's
	uint32_t function;               // in the call tree
	int64_t total;
	bool is_full, has_color;
	struct buffer *out;
};

// The profile's row for the frame's line at `level`, if that is in the function; else NULL.
const pc_line_row *annotation_line(const struct annotation *annotation, const pc_frame_row *frame,
                                   uint32_t level);
// Adds the rows that have weight, with those near them, or all rows if there are few.
void annotation_add_rows(const struct annotation *annotation, const struct spot *spots, size_t count,
                         void (*add_text)(const void *context, size_t row, struct buffer *out),
                         const void *context);
// Says why something cannot be shown.
void annotation_add_excuse(const struct annotation *annotation, const pc_error *error);

void annotation_add_source(const struct annotation *annotation);
void annotation_add_assembly(const struct annotation *annotation);
