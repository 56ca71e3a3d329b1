// Where a Go process keeps its goroutines. This needs no symbols and no table of versions. Go's table of
// functions survives stripping, and the runtime's functions use the variables that we need. One of those is
// the description of the type runtime.g, which has its fields' names and offsets.
#pragma once

#include "references.h"

enum g_field {
	G_STACK, // its lowest address, and then its top
	G_SYSCALL_SP,
	G_SYSCALL_PC,
	G_STATUS,
	G_ID,
	G_WAIT_REASON,
	G_RUN_COUNT, // one byte, which goes up each time that the goroutine leaves a thread
	G_START_PC,
	// Where it will go on.
	G_SP,
	G_PC,
	G_SELF,
	G_LINK,
	G_FRAME_POINTER,
	G_FIELD_COUNT
};

enum {
	LARGEST_G = 1024,
	MOST_GOROUTINES = 1 << 24,
	LONGEST_REASON = 63
};

struct go_memory {
	bool (*read)(void *context, uint64_t abs_addr, void *bytes, size_t length);
	void *context;
};

struct go_layout {
	uint32_t offsets[G_FIELD_COUNT];
	uint32_t used_size; // of a g: up to the end of the last of these fields
	uint64_t all_gs;    // the slice runtime.allgs
	uint64_t reasons;   // the array runtime.waitReasonStrings, or 0
};

// Fails too while the process has not yet made its first goroutine.
bool go_layout_find(struct go_layout *layout, const struct go_memory *memory,
                    const struct references *candidates);
// Go's own words, such as "chan receive". False if they cannot be read.
bool go_layout_reason(const struct go_layout *layout, const struct go_memory *memory, uint8_t number,
                      char text[LONGEST_REASON + 1]);
