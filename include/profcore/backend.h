/* Backends sample running programs. Beside any backend, sources add samples of their own and companions
 * add other events. Selectors find the processes to attach to.
 *
 * The core starts the program, keeps the time, handles signals and owns the exit status. Every
 * function here but pc_companion.observe runs on the main thread, which is also the parent of a
 * launched program. */
#ifndef PROFCORE_BACKEND_H
#define PROFCORE_BACKEND_H

#include "sink.h"

#define PC_BACKEND "profcore.backend/1"
#define PC_COMPANION "profcore.companion/1"
#define PC_SOURCE "profcore.source/1"
#define PC_SELECTOR "profcore.selector/1"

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
	/* Sees each process, thread and mapping event as it is emitted, on the thread that emits it, and never
	 * during another of its functions. Must not emit. */
	void (*observe)(void *self, const pc_event *event);
	/* After each poll of the backend. May emit markers, counters, labels and notes, and must not wait. */
	void (*poll)(void *self);
	/* After the backend has stopped. May emit as poll does. */
	void (*stop)(void *self);
} pc_companion;

enum pc_start_result {
	PC_START_DECLINED, /* has no part in this recording */
	PC_START_READY,
	PC_START_FAILED, /* ends the run */
};

/* A source has a sink of its own, which it may hand to another thread until stop returns, and on which
 * it must call advance as a backend does. Its mappings, and the starts and ends of its processes, serve
 * only to unwind and name its own stacks. Its samples weigh `values` alone, so that the backend's counts
 * stay true. On a full ring it waits, and nothing is dropped. All but start are optional. */
typedef struct pc_source {
	uint32_t size;
	uint32_t reserved;
	/* Before the backend starts. Gives a pc_start_result. */
	uint32_t (*start)(void *self, const pc_recording *recording, pc_error *error);
	/* After the backend's attach to the same process. Failing ends the run. */
	bool (*attach)(void *self, uint64_t pid, pc_error *error);
	/* After each poll of the backend. Must not wait. */
	void (*poll)(void *self);
	/* After the backend has stopped. Emits what is left. */
	void (*stop)(void *self);
} pc_source;

typedef void pc_pid_fn(void *context, uint64_t pid);

/* The first selector in use decides what -p means. Without one, it takes only numbers. */
typedef struct pc_selector {
	uint32_t size;
	uint32_t reserved;
	/* `wanted` are the pids and names that the user gave. Fails if one of the names fits no process. */
	bool (*select)(void *self, const char *const *wanted, size_t count, pc_pid_fn *add, void *context,
	               pc_error *error);
	/* Optional: whether processes that it left out, such as children, have done much of the work since. */
	bool (*missed_work)(void *self);
} pc_selector;

#endif
