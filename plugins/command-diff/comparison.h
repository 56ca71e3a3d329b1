// Two profiles in one tree, weighed by a value that both have.
#pragma once

#include "calltree/calltree.h"
#include "calltree/measure.h"
#include "calltree/noise.h"

struct side {
	const char *path;
	const pc_profile *profile;
	const pc_value_column *measure;
	double scale; // multiplies its amounts
	struct call_mapping mapping;
	struct call_weights weights;
};

struct comparison {
	struct side before, after;
	struct calltree tree;
	struct noise noise;
	struct arena names;
	bool is_by_share;
};

// Each side's path and profile must be set. `value` is optional. With `by_share`, before is scaled to
// after's total.
bool comparison_weigh(struct comparison *comparison, const char *value, bool by_share, pc_error *error);
void comparison_deinit(struct comparison *comparison);

enum extent {
	EXTENT_SELF,
	EXTENT_TOTAL
};

struct change {
	const char *name;
	double before, after;
	bool is_real; // more than sampling noise
	double rank;
	const char *language; // of a script's function
};

struct changes {
	struct change *items;
	size_t count, capacity;
};

struct change comparison_overall(const struct comparison *comparison);
// Each function that has weight on either side: real changes first, then by rank.
void changes_init(struct changes *changes, const struct comparison *comparison, enum extent extent);
void changes_deinit(struct changes *changes);

// For each of the profile's functions, the name that it would have in the other's build and format too.
const char **names_for_matching(struct arena *arena, const pc_profile *profile, const pc_profile *other);
