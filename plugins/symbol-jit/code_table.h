// Which generated code stood at an address at a given time.
//
// Runtimes log code as they make it and never say when it dies, so code lasts until other code is logged
// over it. A jitdump dates each piece exactly. A perf map dates nothing, and all that is known is when
// the file was seen to grow; so each piece has the span of time within which it appeared.
#pragma once

#include "base/vec.h"

struct code {
	uint64_t start, end;             // abs_addr
	uint64_t earliest_ns, latest_ns; // when it appeared
	const char *name;
	const struct code_log *log;
	uint64_t offset;   // of its record in the log
	uint32_t order;    // of being added
	uint32_t rel_addr; // for the symbolizer; 0 until a sample falls inside
	bool is_unsure;    // for the symbolizer: other code may have stood here, of which no log tells
};

// Starts as {0}.
struct code_table {
	VEC(struct code) codes;
	VEC(struct code_range) ranges;
	size_t indexed_count;
};

enum {
	MAX_CANDIDATES = 4
};

// More than one candidate means that the times are too vague to choose. The newest comes first.
struct code_match {
	struct code *candidates[MAX_CANDIDATES];
	size_t count;
	uint64_t from_ns, until_ns; // the answer is the same throughout
};

// Ignores code whose bounds make no sense. Moves the table's codes.
void code_table_add(struct code_table *table, struct code code);
struct code_match code_table_find(struct code_table *table, uint64_t abs_addr, uint64_t time_ns);
void code_table_deinit(struct code_table *table);
