// In a continuous recording, the thread that turns each sealed window into files.
#pragma once

#include "outputs.h"
#include "window/timeline.h"

struct finisher {
	struct destinations *destinations;
	const struct profile_maker *maker;
	struct mutex mutex;
	struct condition changed;
	VEC(struct window *) waiting;
	struct thread thread;
	bool is_stopping;
};

// Makes itself the plan's taker of windows.
bool finisher_start(struct finisher *finisher, struct destinations *destinations,
                    const struct profile_maker *maker, struct timeline_plan *plan, pc_error *error);
// Writes the windows that are waiting. Takes {0} too.
void finisher_stop(struct finisher *finisher);
