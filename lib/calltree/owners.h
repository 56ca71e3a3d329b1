// Totals of processes, by their program or by what they run in.
#pragma once

#include "base/buffer.h"
#include <profcore/profile.h>

enum owner_kind {
	OWNER_PROGRAM,
	OWNER_SERVICE, // a pod's container, a container, a service or a systemd unit
};

// A table of the heaviest, or nothing if all processes have one owner. `waits` is optional, and has each
// sample's waiting time; the threads that are marked in `is_idle` add none. `width` is at least 60.
struct owner_table {
	const pc_profile *profile;
	const pc_value_column *measure;
	const int64_t *waits;
	const bool *is_idle;
	size_t most_rows, width;
};

// Starts with an empty line.
void owners_add_table(struct buffer *out, const struct owner_table *table, enum owner_kind kind);
// The program that a process of this name runs.
void owners_add_program_name(struct buffer *out, const char *name);
