/* Stages stand between a backend and the ring. They may take over parts of a walk, as for a runtime's
 * own frames, and change a sample's frames and labels. */
#ifndef PROFCORE_STAGE_H
#define PROFCORE_STAGE_H

#include "backend.h"

#define PC_STAGE "profcore.stage/1"

/* The later stages and the unwinders; see pc_unwinder.walk. With frame_capacity one above frame_count it
 * takes a single step, after which the registers, and so the stack pointer, are those of the new frame. */
typedef uint32_t pc_walk_fn(void *context, pc_walk *walk);

/* Each sink has a state of its own, which one thread at a time uses. A stage may use that sink, though
 * not for unwind, split or advance. Stages do not see what a stage emits. All but open are optional. */
typedef struct pc_stage {
	uint32_t size;
	uint32_t reserved;
	/* On the main thread, before the sink's first process or mapping. NULL to stay out. */
	void *(*open)(void *self, const pc_recording *recording, pc_sink *sink);
	/* Each process, thread and mapping event that the sink emits or tracks, once it has taken effect. */
	void (*observe)(void *state, const pc_event *event);
	/* On entry the last frame is that of walk->pc. Leaves the finished frames, and returns a
	 * pc_walk_result. A backend may walk one stack again, or emit it many times. */
	uint32_t (*walk)(void *state, pc_walk *walk, pc_walk_fn *next, void *next_context);
	/* May point the sample at other frames, values and labels, which must last until the next call. */
	void (*amend)(void *state, pc_sample_event *sample);
	void (*close)(void *state);
} pc_stage;

#endif
