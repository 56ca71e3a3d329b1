// The sources that run beside a recording's backend, each with a sink of its own.
#pragma once

#include "events/sink.h"

struct sources {
	VEC(struct source {
		struct instance *instance;
		struct sink *sink;
	}) list;
};

// `copy_recording` gives a lasting copy of the backend's pc_recording, into which each one's sink goes.
bool sources_start(struct sources *sources, struct sink_plan plan,
                   pc_recording *(*copy_recording)(void *context), void *context, pc_error *error);
bool sources_attach(struct sources *sources, uint64_t pid, pc_error *error);
void sources_poll(struct sources *sources);
void sources_stop(struct sources *sources);
