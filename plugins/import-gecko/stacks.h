// Turns rows of a stackTable into frames, folding each chain of inlined functions into one.
#pragma once

#include "document.h"
#include "importing/call_tree.h"

struct missing_stack {
	int64_t row;
	const pc_location *location;
};

struct stacks {
	const struct document *document;
	const struct tables *tables;
	const struct texts *strings;
	struct call_tree tree;
	uint32_t *tree_rows;               // by stack: its row in `tree` plus one, once it has been used
	const pc_location **plain_frames;  // by frame, for those without inlined functions
	struct text_table files;           // those that the file spells differently
	VEC(struct missing_stack) missing; // scratch
};

void stacks_init(struct stacks *stacks, const struct document *document, const struct tables *tables,
                 pc_sink *sink);
// Takes {0} too.
void stacks_deinit(struct stacks *stacks);
// Emits the sample with the stack of `row`. A negative row has no frames.
bool stacks_emit(struct stacks *stacks, int64_t row, pc_sample_event sample, pc_error *error);
// Whether the leaf of a wait is output-gecko's own addition.
bool stacks_ends_in_added_label(const struct stacks *stacks, int64_t row);
// -1 at a root.
int64_t stacks_parent(const struct stacks *stacks, int64_t row);
// The name of the leaf's category, or NULL.
const char *stacks_category(const struct stacks *stacks, int64_t row);
