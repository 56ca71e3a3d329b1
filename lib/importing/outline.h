// A call tree that a tool printed as indented rows, each with the total of its subtree. A row's own
// weight is what its children leave of that total.
#pragma once

#include "importing/importing.h"

struct outline_row {
	pc_frame frame; // no location for a row that is not a function, such as a thread
	int64_t total, children_total;
	uint32_t parent; // or NO_ROW
	uint32_t indent, depth;
	bool has_children;
	bool is_cut; // the file ended before all of its children can have come
};

// Starts as {0}.
struct outline {
	VEC(struct outline_row) rows;
	bool is_open; // the next row may be a child of the last
	struct frame_list stack;
};

void outline_deinit(struct outline *outline);
// Adds a row under the nearest earlier one that is indented less.
bool outline_add(struct outline *outline, size_t indent, int64_t total, pc_error *error);
// The next row is a root, whatever its indent.
void outline_close(struct outline *outline);
// The file ends here, in the middle of the tree.
void outline_cut(struct outline *outline);
void outline_clear(struct outline *outline);

static inline int64_t outline_own_weight(const struct outline_row *row)
{
	return MAX(row->total - row->children_total, 0);
}

// The frames from a row up to its root. They last until the next call.
struct frame_list *outline_path(struct outline *outline, const struct outline_row *row);
// The same as a stack, for a tree that runs from callers to callees. What a cut row has left over may
// belong to callees that never came, so it goes to a leaf that says so.
struct frame_list *outline_stack(struct outline *outline, const struct outline_row *row, pc_sink *sink);
// Notes it if children outweigh their parents, which rounding cannot explain in counts.
void outline_check_counts(const struct outline *outline, pc_sink *sink);
