// What the view shows of a profile, as lines of text that are safe for a terminal.
#pragma once

#include "base/buffer.h"
#include "base/vec.h"
#include <profcore/profile.h>

enum listing {
	LIST_FUNCTIONS,
	LIST_CALLERS,
	LIST_PROCESSES,
	LIST_THREADS,
};

// Names its subjects, since rows differ from one profile to the next. Zero and NULL stand for all.
struct place {
	enum listing listing;
	uint64_t pid, tid;
	const char *function, *module; // whose callers are listed
};

struct question {
	struct place place;
	const char *value;  // NULL for the profile's default
	const char *search; // keeps the rows whose name has this text, in any letter case
	bool is_by_total;
};

struct row {
	const char *text;
	struct place inside; // where Enter leads
};

struct table {
	const char *totals, *subject, *heading;
	const char *footer; // optional
	VEC(struct row) rows;
	struct arena arena;
};

// `width` is at least 60.
void table_init(struct table *table, const pc_profile *profile, const struct question *question,
                size_t most_rows, size_t width);
void table_deinit(struct table *table);
