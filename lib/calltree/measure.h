// What a report counts, and how its amounts and names read.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include <profcore/host.h>

// The option of an output that shows one value, so that two instances can show two.
#define MEASURE_OPTION \
	{ \
		.name = "value", .help = "What to count, such as cpu or off_cpu; overrides --value" \
	}

// NULL when the profile has no such value.
const pc_value_column *measure_find(const pc_profile *profile, const char *name);
// The value that MEASURE_OPTION names, or else the profile's default.
const pc_value_column *measure_choose(const pc_host *host, const pc_profile *profile, pc_error *error);
// Whether each sample has the same ratio of the two, as when all periods are equal. b's total is not 0.
bool measure_is_proportional(const pc_profile *profile, const pc_value_column *a, const pc_value_column *b);
// Whether it stands at a moment, as the bytes in use do, and does not add up over time.
bool measure_is_level(const pc_profile *profile, const pc_value_column *measure);
// For people: "CPU time".
const char *measure_label(const pc_value_column *measure);
// "thread (tid)", after its process when the profile has several.
void thread_add_label(struct buffer *out, const pc_profile *profile, uint32_t thread);
// NULL if there is no such label, or if it holds a number.
const char *label_text(pc_label_set_row labels, const char *key);
const char *sample_label(const pc_profile *profile, const pc_sample_row *sample, const char *key);
// As folded stacks spell it. They have no escape for their separator, and by custom a colon stands in.
char *folded_name(struct arena *arena, const char *name);
// To standard output. A reader that has stopped reading, as head does, is no failure.
bool report_print(const struct buffer *text, pc_error *error);

struct amount_text {
	char text[32];
};

// "1.25 s", "3.50 MiB" or "12,345". The text lasts to the end of the calling expression.
struct amount_text amount_format(const char *unit, double amount);

static inline double percent_of(double part, double whole)
{
	return whole != 0 ? 100 * part / whole : 0;
}

// Reads a text option such as "2.5" or "10%". Leaves *percent alone when the option is unset.
bool percent_option(const pc_host *host, const char *name, double *percent, pc_error *error);
