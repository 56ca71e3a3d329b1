// Lists of words, and names as people type them.
#pragma once

#include "base/common.h"

// Visits a space-separated list: `for (struct word w = {list}; word_next(&w);)`.
struct word {
	const char *text;
	size_t length;
};
bool word_next(struct word *word);
bool words_contain(const char *list, const char *text);

// Equal but for letter case, and - for _.
bool names_match(const char *a, const char *b);

// Finds the valid name that is closest to a mistyped one.
struct nearest {
	const char *wanted;
	char name[128];
	size_t distance;
};
void nearest_consider(struct nearest *nearest, const char *name, size_t length);
