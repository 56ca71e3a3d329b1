// Keeps a traced process's mappings current. ptrace does not tell of mmap, and a breakpoint in the
// loader would kill the program if profcore died. So the mappings under each stack are checked instead.
#pragma once

#include "base/vec.h"
#include "linux/code_files.h"
#include <profcore/sink.h>

struct mappings {
	VEC(struct code_region) regions; // in order; each owns its path
	uint64_t scanned_ns;
	unsigned vain_scans; // since the last that found a change
};

// Emits what has changed since the last scan, and returns whether anything has. `tid` is any living thread.
bool mappings_scan(struct mappings *mappings, uint32_t pid, uint32_t tid, struct code_files *files,
                   pc_sink *sink);
// Whether the frames lie in regions that are still there, and it is not yet time for another scan.
bool mappings_hold(const struct mappings *mappings, uint32_t tid, const pc_frame *frames, size_t count,
                   bool is_stuck);
void mappings_deinit(struct mappings *mappings);
