#include "stages.h"

#include "catalog/sized.h"

void stages_open(struct stages *stages, const instances *candidates, const pc_recording *recording,
                 pc_sink *sink)
{
	stages->is_running = true;
	vec_each (instance, candidates) {
		const pc_stage *call = &(*instance)->call->stage;
		void *state = instance_try_start(*instance) ? call->open((*instance)->self, recording, sink) : NULL;
		if (state)
			vec_push(&stages->list, (struct stage){stages, call, state});
	}
	stages->is_running = false;
}

void stages_show(struct stages *stages, union event *event)
{
	if (stages->is_running)
		return;
	stages->is_running = true;
	vec_each (stage, &stages->list) {
		if (event->header.type == PC_EVENT_SAMPLE && stage->call->amend)
			stage->call->amend(stage->state, &event->sample);
		else if (event_is_state(event) && stage->call->observe)
			stage->call->observe(stage->state, &event->header);
	}
	stages->is_running = false;
}

static uint32_t walk_after(void *context, pc_walk *walk);

static uint32_t walk_from(struct stages *stages, size_t first, pc_walk *walk)
{
	for (size_t i = first; i < stages->list.count; i++) {
		struct stage *stage = &stages->list.items[i];
		if (stage->call->walk)
			return stage->call->walk(stage->state, walk, walk_after, stage);
	}
	return unwinding_walk(stages->unwinding, walk);
}

static uint32_t walk_after(void *context, pc_walk *walk)
{
	const struct stage *stage = context;
	return walk_from(stage->all, (size_t)(stage - stage->all->list.items) + 1, walk);
}

uint32_t stages_walk(struct stages *stages, pc_walk *given)
{
	if (given->frame_count >= given->frame_capacity)
		return PC_WALK_FULL;
	// The backend may be older or newer than the plugins that the walk goes to.
	pc_walk walk;
	SIZED_COPY(&walk, given);
	walk.frames[walk.frame_count++] = (pc_frame){PC_FRAME_INSTRUCTION, {walk.pc}};
	stages->is_running = true;
	uint32_t result = walk_from(stages, 0, &walk);
	stages->is_running = false;
	walk.size = given->size;
	memcpy(given, &walk, MIN(given->size, sizeof walk));
	return result;
}

void stages_close(struct stages *stages)
{
	stages->is_running = true;
	vec_each (stage, &stages->list)
		if (stage->call->close)
			stage->call->close(stage->state);
	vec_deinit(&stages->list);
}
