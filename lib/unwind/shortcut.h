// The hot path. Nearly every stack is made only of frames that need nothing but the stack pointer and
// the frame pointer, whose rules fit in a few bytes. A walk tries those first, and starts again with
// whole rules if it meets any other frame.
#pragma once

#include "unwind/rule.h"

enum {
	SHORTCUT_BITS = 12
};

// Starts as {0}. Module ids are never reused, so nothing in here goes stale.
struct shortcuts {
	struct shortcut {
		uint64_t module_id, key;
		int32_t cfa_offset;
		int32_t return_offset, fp_offset; // from the CFA; no fp_offset when it is unchanged
		uint32_t kind;
	} entries[1 << SHORTCUT_BITS];
};

// Where the stack pointer of the next frame goes, or NULL.
static inline uint64_t *next_stack_pointer(const pc_walk *walk)
{
	bool is_wanted = PC_HAS(pc_walk, walk, stack_pointer_count) && walk->stack_pointers &&
	                 walk->stack_pointer_count == walk->frame_count;
	return is_wanted ? walk->stack_pointers + walk->frame_count : NULL;
}

// Gives the rule of an address that is not in the cache, or NULL.
typedef const struct rule *shortcut_source_fn(void *context, const pc_module *module, uint64_t rel_addr,
                                              bool is_return);

// Completes the walk, or else returns false and leaves it as it was.
bool shortcuts_walk(struct shortcuts *shortcuts, const struct cpu *cpu, const pc_address_space *space,
                    pc_walk *walk, shortcut_source_fn *source, void *context);
