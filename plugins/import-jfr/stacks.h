// The stack traces of one chunk, as frames.
#pragma once

#include "chunk.h"
#include "importing/call_tree.h"
#include "importing/namer.h"

struct stacks {
	struct jfr_chunk *chunk;
	struct namer namer;
	struct call_tree tree;
	struct map row_at; // by a stack trace's offset
	struct frame_list frames;
};

void stacks_deinit(struct stacks *stacks);
// Gives the stack trace's row in `tree`.
bool stacks_add(struct stacks *stacks, struct jfr_value trace, uint32_t *row, pc_error *error);
// A class's name as Java spells it, with dots. The caller frees it.
char *java_name(const char *class_name);
