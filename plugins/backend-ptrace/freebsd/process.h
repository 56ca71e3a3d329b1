// A stopped process's registers and memory.
#pragma once

#include "base/vec.h"
#include <profcore/profcore.h>
#include <sys/types.h>

bool process_read_registers(lwpid_t tid, pc_walk *walk);
size_t process_read_memory(pid_t pid, uint64_t abs_addr, void *bytes, size_t size);

struct code_range {
	uint64_t start, end, file_offset, file_id, file_system;
	// Its place among all the process's mappings, in that version of them.
	int index, version;
};

// The executable memory that the core was last told of. Starts as {0}.
struct code_map {
	VEC(struct code_range) ranges; // by address
	int version, entry_count;
	uint64_t search_due_ns; // 0 until it has been read
};

void code_map_deinit(struct code_map *map);
// As sampler_system's update_mappings.
bool code_map_update(struct code_map *map, pid_t pid, const pc_frame *frames, size_t count, bool is_stuck,
                     pc_sink *sink);
