// The stacks of a file that holds them as a tree, where a sample names only its leaf.
#pragma once

#include "importing/importing.h"

// What stands for the caller of an outermost frame.
#define CALL_TREE_ROOT NO_ROW
#define CALL_TREE_TRUNCATED (NO_ROW - 1) // its callers are missing

struct call_tree_row {
	const pc_stack *stack;
	bool is_truncated;
};

// Starts as {sink}.
struct call_tree {
	pc_sink *sink;
	VEC(struct call_tree_row) rows;
};

void call_tree_deinit(struct call_tree *tree);
// Adds a callee of *row, and sets *row to it. Fails when the stack gets too deep.
bool call_tree_add(struct call_tree *tree, uint32_t *row, const pc_location *location, pc_error *error);
// Emits the sample with the stack that ends at `row`.
void call_tree_emit(struct call_tree *tree, uint32_t row, pc_sample_event sample);
