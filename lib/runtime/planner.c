#include "runtime/planner.h"

struct planner plan_begin(pc_capture_plan *plan)
{
	return (struct planner){plan, plan->step_count};
}

// Until plan_finish, a step's jump holds its label.
static void add_step(struct planner *planner, unsigned operation, unsigned a, unsigned b, unsigned label,
                     uint64_t length, uint64_t number)
{
	pc_capture_plan *plan = planner->plan;
	if (plan->step_count++ < PC_CAPTURE_MAX_STEPS)
		plan->steps[plan->step_count - 1] = (pc_capture_step){
			(uint8_t)operation, (uint8_t)a, (uint8_t)b, (int8_t)label, (uint32_t)length, number};
}

bool plan_finish(struct planner *planner)
{
	pc_capture_plan *plan = planner->plan;
	if (plan->step_count >= PC_CAPTURE_MAX_STEPS)
		return false;
	plan_label(planner, PLAN_END);
	for (uint64_t i = planner->first_step; i < plan->step_count; i++) {
		planner->label_steps[PLAN_NEXT_STEP] = i + 1;
		plan->steps[i].jump = (int8_t)(planner->label_steps[(uint8_t)plan->steps[i].jump] - i);
	}
	return true;
}

void plan_label(struct planner *planner, unsigned label)
{
	planner->label_steps[label] = planner->plan->step_count;
}

void plan_copy(struct planner *planner, unsigned from, uint64_t offset, uint64_t length, unsigned otherwise)
{
	add_step(planner, PC_CAPTURE_COPY, 0, from, otherwise, length, offset);
}

void plan_take(struct planner *planner, unsigned to, uint64_t offset)
{
	plan_take_bits(planner, to, offset, UINT64_MAX);
}

void plan_take_bits(struct planner *planner, unsigned to, uint64_t offset, uint64_t mask)
{
	add_step(planner, PC_CAPTURE_TAKE, to, 0, PLAN_NEXT_STEP, offset, mask);
}

void plan_follow(struct planner *planner, unsigned to, unsigned from, uint64_t offset, unsigned otherwise)
{
	plan_copy(planner, from, offset, sizeof(uint64_t), otherwise);
	plan_take(planner, to, 0);
}

void plan_set(struct planner *planner, unsigned to, unsigned from, uint64_t plus)
{
	add_step(planner, PC_CAPTURE_ADD, to, from, PLAN_NEXT_STEP, 0, plus);
}

void plan_add_many(struct planner *planner, unsigned to, unsigned from, int64_t factor)
{
	add_step(planner, PC_CAPTURE_ADD_MANY, to, from, PLAN_NEXT_STEP, 0, (uint64_t)factor);
}

void plan_if_equal(struct planner *planner, unsigned a, unsigned b, uint64_t plus, unsigned label)
{
	add_step(planner, PC_CAPTURE_IF_EQUAL, a, b, label, 0, plus);
}

void plan_if_below(struct planner *planner, unsigned a, unsigned b, uint64_t plus, unsigned label)
{
	add_step(planner, PC_CAPTURE_IF_BELOW, a, b, label, 0, plus);
}

void plan_go_to(struct planner *planner, unsigned label)
{
	plan_if_equal(planner, PLAN_ZERO, PLAN_ZERO, 0, label);
}
