/* Backends sample running programs; companions add their own events beside any backend.
 *
 * The core starts the program, keeps the time, handles signals and owns the exit status. Every
 * function here runs on the main thread, which is also the parent of a launched program. */
#ifndef PROFCORE_BACKEND_H
#define PROFCORE_BACKEND_H

#include "sink.h"

#define PC_BACKEND "profcore.backend/1"
#define PC_COMPANION "profcore.companion/1"

enum pc_target {
	PC_TARGET_LAUNCH,    /* a program that the core starts, with its threads and children */
	PC_TARGET_PROCESSES, /* processes that are running, with the children they go on to start */
	PC_TARGET_MACHINE,
	PC_TARGET_FILE, /* an import, which only companions see */
};

typedef struct pc_recording pc_recording;

/* What the user asked for. Lasts until stop returns. */
struct pc_recording {
	uint32_t size;
	uint32_t target; /* pc_target */
	uint64_t rate_hz;
	uint64_t off_cpu;           /* 1 to record waits too */
	const char *program;        /* for LAUNCH: the file that will run */
	const char *const *command; /* for LAUNCH: its arguments from the name on, ending with NULL */
	pc_sink *sink;
	/* A variable as the program will see it, or NULL. */
	const char *(*get_variable)(const pc_recording *recording, const char *name);
	/* Takes effect for programs launched afterwards, so call it from start. */
	void (*set_variable)(const pc_recording *recording, const char *name, const char *value);
	/* Leaves out, or takes up again, the samples from `time_ns` on. */
	void (*set_paused)(const pc_recording *recording, uint64_t time_ns, bool paused);
	/* A backend whose waiting took a launched program's exit status passes it on here: the exit
	 * code, or 128 + N for signal N. Other pids are ignored. */
	void (*reaped)(const pc_recording *recording, uint64_t pid, int32_t exit_status);
};

enum pc_poll_result {
	PC_POLL_MORE,
	PC_POLL_DONE,   /* every target has ended */
	PC_POLL_FAILED, /* the core calls stop and still writes what was recorded */
};

typedef struct pc_backend {
	uint32_t size;
	uint32_t reserved;
	/* Gets ready, and for MACHINE begins to sample. Failing means "not here", and the core tries
	 * the next backend, so fail before the first event. */
	bool (*start)(void *self, const pc_recording *recording, pc_error *error);
	/* Once for each process. A launched one is held before its program's first instruction until
	 * this returns: on POSIX systems between fork and exec, on Windows with its thread suspended.
	 * With --iteration-count it comes again after polls. Failing ends the run. */
	bool (*attach)(void *self, uint64_t pid, pc_error *error);
	/* Emits what happens in about `timeout_ns`. Returns sooner if a signal arrives or a launched
	 * program ends. Gives a pc_poll_result. */
	uint32_t (*poll)(void *self, uint64_t timeout_ns, pc_error *error);
	/* Optional: saves the cost of sampling while the core would drop the samples anyway. */
	void (*set_paused)(void *self, bool paused);
	/* Emits what is left, and leaves the targets as they were. Follows every successful start. */
	void (*stop)(void *self);
} pc_backend;

/* All but start are optional. */
typedef struct pc_companion {
	uint32_t size;
	uint32_t reserved;
	/* Runs before the backend starts. Returns whether it takes part in this recording. */
	bool (*start)(void *self, const pc_recording *recording);
	/* Sees each process, thread and mapping event as it is emitted. Must not emit. */
	void (*observe)(void *self, const pc_event *event);
	/* After each poll of the backend. May emit markers, counters and notes, and must not wait. */
	void (*poll)(void *self);
	/* After the backend has stopped. May emit as poll does. */
	void (*stop)(void *self);
} pc_companion;

#endif
