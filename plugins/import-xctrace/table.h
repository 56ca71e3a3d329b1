// A table that `xctrace export` wrote. Each row's cells are elements, which may nest. The first of
// equal elements has an id, and later ones only refer to it, at any depth.
#pragma once

#include "importing/namer.h"

enum {
	TABLE_MAX_DEPTH = 64
};

// Starts as {.namer.sink = sink}.
struct table {
	struct namer namer;
	VEC(struct element) open;
	VEC(struct value) values; // those of the elements that have an id
	struct map value_of_id;
	struct frame_list frames; // of all backtraces, end to end
	struct frame_list stack;
	struct text_table texts;
	struct buffer text;
	uint64_t sample_count, stackless_count, dangling_count;
};

void table_deinit(struct table *table);
// `attributes` are names and values in turn, and end with NULL.
bool table_open_element(struct table *table, const char *name, const char **attributes, pc_error *error);
bool table_add_text(struct table *table, const char *text, size_t length, pc_error *error);
bool table_close_element(struct table *table, pc_error *error);
