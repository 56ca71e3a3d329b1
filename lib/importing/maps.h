// The list of mappings that ends a profile, in the style of Linux's /proc/PID/maps on every system.
#pragma once

#include "importing/binaries.h"

// Starts as {0}.
struct maps {
	VEC(struct file_mapping) mappings; // where they overlap, a later one is the better
	const char *program;               // its path, or NULL
	struct arena paths;
};

bool maps_read(struct maps *maps, struct span text, pc_sink *sink, pc_error *error);
// Names the process too.
void maps_emit(const struct maps *maps, struct binaries *binaries, pc_sink *sink, uint64_t pid);
void maps_deinit(struct maps *maps);
