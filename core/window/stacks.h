// Frames and the tree of stacks, each kept once, before they have names.
#pragma once

#include "code/locations.h"
#include "code/spaces.h"
#include <profcore/profile.h>

// A location, or else an address: a rel_addr in a module, an abs_addr outside any or in JIT code.
struct frame {
	const pc_location *location;
	struct module *module;
	uint64_t address;
	bool is_placed; // JIT code whose address has become a rel_addr
};

struct stacks {
	VEC(struct frame) frames; // each holds its location
	VEC(pc_stack_row) nodes;
	struct row_index frame_index, node_index;
	struct map held;          // the frames' modules, by id
	struct map node_of_stack; // by a pc_stack and a root
	struct shortcut *shortcuts;
	bool has_jit;
};

uint32_t stacks_frame(struct stacks *stacks, struct frame frame);
uint32_t stacks_node(struct stacks *stacks, uint32_t parent, uint32_t frame);
// The node for a sample's frames below `root`, which may be PC_NO_ROW. This is the drain thread's hot path.
uint32_t stacks_add(struct stacks *stacks, uint32_t root, const pc_sample_event *sample,
                    const struct spaces *spaces);
// The same for a pc_stack, whose `root` is PC_NO_ROW or [truncated].
uint32_t stacks_add_linked(struct stacks *stacks, uint32_t root, const pc_stack *stack);
void stacks_deinit(struct stacks *stacks);

// The module that can name the frame, if it still needs that.
struct module *frame_lookup_module(const struct frame *frame, uint64_t *rel_addr);
