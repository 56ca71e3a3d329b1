// One sink's stages: the plugins that take part in its walks and may change its samples.
#pragma once

#include "event.h"
#include "unwinding.h"

struct stages {
	VEC(struct stage {
		struct stages *all;
		const pc_stage *call;
		void *state;
	}) list;
	struct unwinding *unwinding;
	bool is_running; // what is emitted meanwhile is a stage's own
};

void stages_open(struct stages *stages, const instances *candidates, const pc_recording *recording,
                 pc_sink *sink);
// Shows them a process, thread or mapping event, or lets them amend a sample.
void stages_show(struct stages *stages, union event *event);
// See pc_sink.unwind.
uint32_t stages_walk(struct stages *stages, pc_walk *walk);
void stages_close(struct stages *stages);
