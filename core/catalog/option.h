// How an option's value is spelled.
#pragma once

#include "base/error.h"
#include "base/words.h"

// Flags of the core's own options, beyond pc_option_flags.
enum {
	OPTION_ACCUMULATES = 1 << 16,    // a list that the command line adds to rather than replaces
	OPTION_COMMAS = 1 << 17,         // a list that may also be written A,B,C
	OPTION_VALUE_OPTIONAL = 1 << 18, // a number whose bare flag, or "yes", means the maximum
};

// Checks a value, and gives the number that it stands for. The message says what was expected.
bool option_parse(const pc_option *option, const char *text, int64_t *number, pc_error *error);
// "HZ"-like placeholder for help texts; "" for a BOOL.
const char *option_placeholder(const pc_option *option);
