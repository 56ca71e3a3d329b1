// Chooses where a run's results go, and checks those places before the run.
#pragma once

#include "config/instances.h"
#include "config/plans.h"
#include "stream/writer.h"

struct destination {
	struct instance *instance;
	char *path;            // NULL for a plugin that writes no file; a pattern in a continuous recording
	struct writer *stream; // a listener's open file
	bool keeps_old;        // the user did not name the very file, so one that is there is not replaced
	bool is_output, is_listening, was_written;
};

struct destinations {
	struct roster *roster;
	const struct output_plan *plan;
	uint64_t every_ns;
	bool only_views; // no file is written unless the user names one
	VEC(struct destination) list;
	instances listeners;
	uint64_t last_number; // of the windows that earlier runs left
	bool is_default;      // the user named none
	bool serves_input;    // a profile is being loaded only to be looked at
};

// Fill in the first four fields first. `inputs` are files not to be replaced.
bool destinations_choose(struct destinations *destinations, const char *const *inputs, size_t input_count,
                         pc_error *error);
void destinations_drop(struct destinations *destinations, size_t index);
// Once the listeners have stopped.
void destinations_deinit(struct destinations *destinations);
// The output, or also the listener, with the longest extension that the path ends in.
struct instance *destinations_find_writer(const struct roster *roster, const char *path, bool takes_listener,
                                          pc_error *error);
