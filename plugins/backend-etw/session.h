// A real-time session of the kernel's tracer, and the thread that reads it.
//
// A session belongs to the system and outlives a process that is killed. So each is named after the
// process that started it, and the next run stops those whose process is gone.
#pragma once

#include "etl/record.h"
#include "os/thread.h"
#include "os/windows/win32.h"
#include <evntrace.h>

struct session {
	// The caller sets these. `take` runs on the reading thread.
	void (*take)(void *context, const struct etl_record *record);
	void *context;
	uint64_t interval_ns; // session_start changes it to what the system granted
	bool logs_switches;

	uint32_t events_lost, buffers_lost; // known once it has stopped

	wchar_t name[64];
	TRACEHANDLE control, consumer;
	struct thread reader;
	HANDLE first_event;
	ULONG original_interval;
	_Atomic ULONG reader_status;
	_Atomic bool has_event, reader_has_ended;
	bool is_started, is_open, is_reading;
};

// Succeeds only once an event has really arrived. session_stop must follow either way.
bool session_start(struct session *session, pc_error *error);
// False, with the reason, when something else has ended it.
bool session_is_alive(const struct session *session, pc_error *error);
// Returns after the last event has been taken.
void session_stop(struct session *session);
// Has the kernel deliver its half-filled buffers now. By itself it does so only once a second.
void session_flush(struct session *session);
