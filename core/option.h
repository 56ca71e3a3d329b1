// Options: the core's own, and how any option's value is spelled.
#pragma once

#include "base/error.h"

// Flags of the core's own options, beyond pc_option_flags.
enum {
	OPTION_ACCUMULATES = 1 << 16,    // a list that the command line adds to rather than replaces
	OPTION_COMMAS = 1 << 17,         // a list that may also be written A,B,C
	OPTION_VALUE_OPTIONAL = 1 << 18, // a number whose bare flag, or "yes", means the maximum
};

struct option_table {
	const char *section;
	const char *summary;
	const pc_option *options;
	size_t count;
};

enum {
	CORE_SECTION_COUNT = 3
};
extern const struct option_table core_sections[CORE_SECTION_COUNT];

// Checks a value, and gives the number that it stands for. The message says what was expected.
bool option_parse(const pc_option *option, const char *text, int64_t *number, pc_error *error);
// "HZ"-like placeholder for help texts; "" for a BOOL.
const char *option_placeholder(const pc_option *option);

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
