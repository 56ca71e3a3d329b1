// The sampling itself: starts a backend and its targets, and polls until it is time to stop.
#pragma once

#include "launcher.h"
#include "outputs.h"
#include "sink.h"

struct session {
	pc_recording recording;
	struct app *app;
	struct launcher *launcher;
	struct outputs *outputs;
	struct sink *sink;
	struct instance *backend;
	uint64_t start_ns, end_ns;
	int64_t runs_left;
	uint64_t kill_ns; // when a program that was asked to end is made to
	bool is_backend_paused;
	unsigned signals_passed, pause_count;
	bool timed_out; // --duration ended it
};

// Destroys the sink. False when nothing was recorded, and then launcher->exit_status is profcore's.
bool session_run(struct session *session, uint32_t target, pc_error *error);
// Waits for a launched program that outlived the recording, passing signals on to it.
void session_await_program(struct session *session);
