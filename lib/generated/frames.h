// Steps over the frames of generated code, which has no unwind tables.
#pragma once

#include "base/common.h"
#include <profcore/runtime.h>

enum {
	WORD_SIZE = 8
};

// All that generated code keeps of its caller's registers.
struct frame {
	uint64_t pc, sp, fp;
};

// The caller's stack pointer is `size` above the stack pointer or the frame pointer. The two slots are
// counted from there, and are 0 where the value is still in its register.
struct frame_rule {
	bool is_known, by_fp;
	int32_t size, fp_slot, return_slot;
};

// At a function's first instruction.
struct frame_rule frame_rule_at_entry(uint32_t arch);
// A frame that ends in the caller's frame pointer and the return address.
struct frame_rule frame_rule_of_size(uint64_t size);
struct frame_rule frame_rule_by_fp(void);
// Follows the instructions from `pc` to a return within `reach` bytes, and past calls only if `may_call`.
struct frame_rule frame_rule_to_return(const pc_runtime_process *process, uint64_t pc, uint64_t reach,
                                       bool may_call);
// Follows a prologue from `start` to `pc`.
struct frame_rule frame_rule_since(const pc_runtime_process *process, uint64_t start, uint64_t pc);
// Fails if the stack goes on beyond what was copied.
bool frame_rule_apply(const pc_runtime_process *process, const pc_walk *walk, struct frame_rule rule,
                      struct frame frame, struct frame *caller);

// Whether the instruction before `pc` can be a call.
bool code_follows_call(const pc_runtime_process *process, uint64_t pc);
// On arm64: whether `pc` is in the few instructions between the one that pops the frame record and the
// return.
bool code_has_popped_record(const pc_runtime_process *process, uint64_t pc);
// How many bytes the code from `pc` on takes off the stack, other than in an epilogue or as its own pushes.
uint64_t code_pushed_size(const pc_runtime_process *process, uint64_t pc, uint64_t reach);
// Where the code first saves the frame pointer and points it at the saved value: the offset after that, or 0.
size_t code_frame_start(uint32_t arch, struct span code);

// 0 if it is not known.
uint64_t walk_register(const pc_walk *walk, unsigned number);
struct frame walk_frame(const pc_walk *walk);
// Takes off the signature that a return address may have.
uint64_t walk_code_address(const pc_walk *walk, uint64_t word);
// Whether the last frame was interrupted, and made no call.
bool walk_is_at_leaf(const pc_walk *walk);
// Adds a frame before the last one, if there is room. Takes NULL too.
void walk_insert(pc_walk *walk, const pc_location *location);
// Replaces the last frame by its caller, and gives a result for pc_runtime.step.
uint32_t walk_go_to(pc_walk *walk, struct frame caller, uint32_t frame_kind);
// Drops the last frame, and gives `result`.
uint32_t walk_end(pc_walk *walk, uint32_t result);
