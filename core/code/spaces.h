// The executable mappings of each process, as they are now. Each sink has a set for unwinding, and the
// drain thread has one for naming frames; each follows the same events at its own pace.
#pragma once

#include "modules.h"
#include <profcore/unwinder.h>

struct space {
	VEC(pc_mapping) mappings; // in order, not overlapping, each holding its module
	uint64_t pid, start_ns;
	uint64_t version; // changes with the mappings, and is never shared with another space
};

struct spaces {
	struct modules *modules;
	uint64_t input_number; // tells the processes of one imported file from another's
	struct map by_pid;
	struct space shared; // PC_ALL_PROCESSES
	uint64_t last_version;
};

// Follows process and mapping events, whose modules are interned, and ignores the others.
void spaces_follow(struct spaces *spaces, const pc_event *event);
// NULL for a process that has no mappings.
const struct space *spaces_get(const struct spaces *spaces, uint64_t pid);
// Looks in the process's space, which may be NULL, and then in the shared one.
const pc_mapping *spaces_find(const struct spaces *spaces, const struct space *space, uint64_t abs_addr);
// Forgets every process.
void spaces_deinit(struct spaces *spaces);

// A return address belongs to the call just before it.
static inline uint64_t frame_address(const pc_frame *frame)
{
	return frame->abs_addr - (frame->kind == PC_FRAME_RETURN && frame->abs_addr);
}
