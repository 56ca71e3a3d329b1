// Writes a capture plan, as an assembler does. Variables and labels are small numbers of the caller's.
#pragma once

#include "base/common.h"
#include <profcore/capture.h>

enum {
	PLAN_THREAD_POINTER,
	PLAN_ZERO,
	PLAN_FIRST_VARIABLE,
};

enum {
	PLAN_END,
	PLAN_NEXT_STEP,
	PLAN_FIRST_LABEL,
	PLAN_MAX_LABELS = 24,
};

struct planner {
	pc_capture_plan *plan;
	uint64_t first_step;
	uint64_t label_steps[PLAN_MAX_LABELS];
};

struct planner plan_begin(pc_capture_plan *plan);
// False if the plan has grown too long.
bool plan_finish(struct planner *planner);
void plan_label(struct planner *planner, unsigned label);

// Goes to `otherwise` if the variable is 0 or the memory cannot be read.
void plan_copy(struct planner *planner, unsigned from, uint64_t offset, uint64_t length, unsigned otherwise);
// These set a variable to a word of the last copy. The offset is a multiple of 8.
void plan_take(struct planner *planner, unsigned to, uint64_t offset);
void plan_take_bits(struct planner *planner, unsigned to, uint64_t offset, uint64_t mask);
// A copy of one word, and its take.
void plan_follow(struct planner *planner, unsigned to, unsigned from, uint64_t offset, unsigned otherwise);
void plan_set(struct planner *planner, unsigned to, unsigned from, uint64_t plus);
void plan_add_many(struct planner *planner, unsigned to, unsigned from, int64_t factor);
// These compare `a` with `b` + `plus`.
void plan_if_equal(struct planner *planner, unsigned a, unsigned b, uint64_t plus, unsigned label);
void plan_if_below(struct planner *planner, unsigned a, unsigned b, uint64_t plus, unsigned label);
void plan_go_to(struct planner *planner, unsigned label);
