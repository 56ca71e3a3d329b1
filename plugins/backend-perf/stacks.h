// From a perf sample to frames: the kernel's own, then the user's through the unwinder.
#pragma once

#include "base/hash.h"
#include "live_stack.h"

// Points into the rings.
struct raw_stack {
	struct perfrec_sample sample;
	const struct perfrec_attr *layout;
	struct live_stack live;
	bool kernel_only;   // there is no user stack, as in the middle of exec
	uint32_t woken_tid; // for ROLE_WAKES
};

// Why a stack stops short.
enum cut {
	CUT_BY_COPY,    // the kernel's copy of fixed size
	CUT_BY_LIMIT,   // BPF's limit, or PC_MAX_FRAMES
	CUT_BY_ROOM,    // BPF's ring was full
	CUT_UNREADABLE, // it goes on in memory that was swapped out
	CUT_AT_SIGNAL,  // the stack that a signal interrupted was not copied
	CUT_AT_SWITCH,  // nor was some other stack in which it goes on
	CUT_IN_CODE,    // the unwinder found no way
	CUT_COUNT,
};

struct walk_counts {
	uint64_t walks, cuts[CUT_COUNT];
	uint64_t large;        // whole stacks that a small copy would have cut
	uint64_t beyond_copy;  // walks that wanted memory which the copies lacked
	uint64_t other_stacks; // how often BPF was told of one
};

// Turns samples into frames, and counts how that went. For one thread at a time.
struct stack_builder {
	pc_sink *sink;
	const struct plan *plan;
	const struct live_stacks *bpf; // or NULL
	pc_frame *frames;
	uint64_t missed_addr; // the last that a walk wanted, and the copies lacked
	VEC(pc_memory) memory, captured;
	struct walk_counts counts;
	struct text_table stuck_names; // of the modules where walks got stuck
	VEC(uint64_t) stuck_counts;
};

void stack_builder_init(struct stack_builder *builder, pc_sink *sink, const struct plan *plan,
                        const struct live_stacks *bpf);
void stack_builder_deinit(struct stack_builder *builder);
// These set the event's frames, which last until the next walk, and PC_SAMPLE_TRUNCATED.
void stack_builder_walk(struct stack_builder *builder, const struct raw_stack *stack, pc_sample_event *event);
// For a thread that is asleep, from /proc. False when it is not ours to read; no frames once it has woken.
bool stack_builder_walk_sleeper(struct stack_builder *builder, uint32_t pid, uint32_t tid,
                                pc_sample_event *event);

// Finds the user's stack pointer and pc. False for a sample without them.
bool sample_user_position(const struct perfrec_sample *sample, uint64_t *sp, uint64_t *pc);
// For a walk that ended in code that no unwinder could leave.
void stack_builder_count_stuck(struct stack_builder *builder, const pc_walk *walk);
