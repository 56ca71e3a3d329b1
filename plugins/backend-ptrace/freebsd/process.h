// A stopped process's registers and memory.
#pragma once

#include "base/vec.h"
#include <profcore/profcore.h>
#include <sys/types.h>

bool process_read_registers(lwpid_t tid, pc_walk *walk);
size_t process_read_memory(pid_t pid, uint64_t abs_addr, void *bytes, size_t size);

struct code_range {
	uint64_t start, end, file_offset, file_id, file_system;
};

// The executable memory that the core was last told of. Starts as {0}.
struct code_map {
	VEC(struct code_range) ranges;
	int version;
	bool is_read;
};

void code_map_deinit(struct code_map *map);
// Emits what has changed.
void code_map_update(struct code_map *map, pid_t pid, pc_sink *sink);
