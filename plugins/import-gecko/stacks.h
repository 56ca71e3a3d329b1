// Turns rows of a stackTable into frames, folding each chain of inlined functions into one.
#pragma once

#include "document.h"

struct stacks {
	const struct document *document;
	const struct tables *tables;
	const struct texts *strings;
	pc_sink *sink;
	struct node {
		const pc_location *location; // NULL until it is first used
		int64_t caller;              // the row above the real function, or -1
	} * nodes;
	const pc_location **plain_frames; // by frame, for those without inlined functions
	VEC(pc_frame) frames;
};

void stacks_init(struct stacks *stacks, const struct document *document, const struct tables *tables,
                 pc_sink *sink);
// Takes {0} too.
void stacks_deinit(struct stacks *stacks);
// Gives the sample the frames of `row`, which last until the next call. A negative row has none.
bool stacks_fill(struct stacks *stacks, int64_t row, pc_sample_event *sample, pc_error *error);
// -1 at a root.
int64_t stacks_parent(const struct stacks *stacks, int64_t row);
// The name of the leaf's category, or NULL.
const char *stacks_category(const struct stacks *stacks, int64_t row);
