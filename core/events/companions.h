// The companions of one recording or import.
#pragma once

#include "config/instances.h"

struct companions {
	instances list;
	struct mutex mutex;             // split sinks show them events from other threads
	const struct instance *in_turn; // the one that may emit now, on the main thread
};

void companions_init(struct companions *companions);
void companions_deinit(struct companions *companions);
// Keeps those that want to take part.
void companions_start(struct companions *companions, const instances *candidates,
                      const pc_recording *recording);
void companions_show(struct companions *companions, const pc_event *event);
// Lets each one poll, or stop.
void companions_take_turns(struct companions *companions, bool is_stopping);
