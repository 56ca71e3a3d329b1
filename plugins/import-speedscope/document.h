// A speedscope file, read into a tree of stacks with their totals. The frames that the tree refers to
// may come last in the file.
#pragma once

#include "importing/importing.h"
#include "json/reader.h"

struct frame {
	const char *name, *file;
	uint32_t line;
};

// Parents come before their children.
struct node {
	uint32_t parent; // or NO_ROW
	uint32_t frame;  // not checked against `frames`
};

struct unit {
	const char *spelling;
	const char *value_name, *value_unit; // NULL where weights are counts of samples
	unsigned decimals;                   // from the file's unit to the value's
};

// What one profile has on one stack.
struct total {
	uint32_t profile, node; // the node is NO_ROW for an empty stack
	int64_t count, amount;
};

struct profile {
	const char *name;
	const struct unit *unit;
};

struct document {
	struct json_reader json;
	struct text_table texts;
	const char *name, *exporter;
	VEC(struct frame) frames;
	VEC(struct node) nodes;
	VEC(struct profile) profiles;
	VEC(struct total) totals;
	struct map node_of_call; // by parent and frame
	bool has_rounded, has_open_frames;
};

// Faults are left in `json`.
void document_read(struct document *document);
void document_deinit(struct document *document);
