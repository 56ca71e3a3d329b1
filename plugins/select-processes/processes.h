// The processes that are running, as /proc lists them at one moment.
#pragma once

#include "base/vec.h"

struct process {
	uint32_t pid, parent_pid;
	uint64_t cpu_ns;       // its own
	uint64_t child_cpu_ns; // of the children that it has waited for
	bool is_chosen;
};

struct processes {
	struct process *items; // by pid
	size_t count, capacity;
};

// False for one that has ended, and for a thread of the kernel.
bool process_read(uint32_t pid, struct process *process);
// Tries the name that ps shows, and the first word of the command with and without its folder.
bool process_is_named(uint32_t pid, const char *pattern);

// All that process_read can read, but for profcore itself.
void processes_init(struct processes *processes);
void processes_deinit(struct processes *processes);
// NULL if it is not listed.
struct process *processes_find(const struct processes *processes, uint64_t pid);
bool processes_has_chosen_ancestor(const struct processes *processes, const struct process *process);
