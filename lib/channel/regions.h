// A process's executable memory, as far as the sink has been told of it.
#pragma once

#include "base/vec.h"
#include "linux/code_files.h"
#include <profcore/sink.h>

// Starts as {0}, but for the pid.
struct regions {
	uint64_t pid;
	VEC(struct code_region) list; // by address
};

// Each emits the changes, and returns whether there is any new code.
// `maps` is the text of /proc/PID/maps as it was at `time_ns`.
bool regions_replace(struct regions *regions, struct span maps, uint64_t time_ns, struct code_files *files,
                     pc_sink *sink);
// Adds what the process has now at addresses where nothing was known.
bool regions_fill_gaps(struct regions *regions, uint64_t time_ns, struct code_files *files, pc_sink *sink);
void regions_deinit(struct regions *regions);
