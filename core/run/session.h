// The sampling itself: starts a backend and its targets, and polls until it is time to stop.
#pragma once

#include "deliver/destinations.h"
#include "launch/launcher.h"
#include "sources.h"
#include "targets.h"
#include "window/drain.h"

struct session {
	// For the caller to fill in:
	const struct record_plan *plan;
	const struct targets *targets;
	struct launcher *launcher;
	struct destinations *destinations;
	struct drain *drain;
	const _Atomic bool *is_told_to_end;

	struct log *log;
	struct arena arena;
	const pc_recording *recording;
	struct sink *sink;
	struct instance *backend;
	struct sources sources;
	uint64_t start_ns, end_ns;
	int64_t runs_left;
	uint64_t kill_ns; // when a program that was asked to end is made to
	bool has_begun, is_backend_paused, was_short_of_files;
	unsigned pause_count;
	bool timed_out; // --duration ended it
};

// Runs the drain thread meanwhile. False when nothing was recorded, and then launcher->exit_status is
// profcore's.
bool session_run(struct session *session, pc_error *error);
// Waits for a launched program that outlived the recording, passing signals on to it.
void session_await_program(struct session *session);
