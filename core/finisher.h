// In a continuous recording, the thread that turns each sealed window into files.
#pragma once

#include "outputs.h"

struct finisher {
	struct outputs *outputs;
	struct mutex mutex;
	struct condition changed;
	VEC(struct window *) waiting;
	struct thread thread;
	bool is_stopping;
};

// Makes itself the plan's taker of windows.
bool finisher_start(struct finisher *finisher, struct outputs *outputs, struct drain_plan *plan,
                    pc_error *error);
// Writes the windows that are waiting. Takes {0} too.
void finisher_stop(struct finisher *finisher);
