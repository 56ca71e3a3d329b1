// Starting and waiting for a program.
#pragma once

#include "base/error.h"

enum {
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_SIGNAL_BASE = 128
};

struct child {
	uint64_t pid;
	bool has_ended;
	int exit_status; // as a shell would give it
	intptr_t handles[2];
};

// Finds a command as a shell would, in `search_path` unless it names a folder. The caller frees the
// result. On failure *exit_status is EXIT_NOT_FOUND or EXIT_CANNOT_RUN.
char *child_find_program(const char *name, const char *search_path, int *exit_status, pc_error *error);

// Makes the process, held before its program starts. It gets the signal handling and the limits that
// this process started with. If this process dies first, the program never runs.
bool child_create(struct child *child, const char *program, const char *const *arguments,
                  const char *const *environment, pc_error *error);
// Lets it run, without waiting: a tracer may have to see the exec first.
void child_release(struct child *child);
// Ends one that was never released.
void child_abandon(struct child *child);
// Whether its program is known to have begun. Does not wait.
bool child_has_started(const struct child *child);
// If it has stopped, as for Ctrl+Z, sees that the shell gets the terminal back. A tracer must do that itself.
void child_follow_suspension(const struct child *child);
// Whether the program would run with other rights than ours, which keeps it from being observed.
bool child_program_gains_rights(const char *program);
// Does not wait, and leaves a traced child's stops for its tracer. Sets has_ended and exit_status.
bool child_has_ended(struct child *child);
// For a child that has ended: false, with the reason, if its program could not be started.
bool child_finish(struct child *child, pc_error *error);
// Passes on a stop_signal, or with 0 asks it to end.
void child_signal(struct child *child, int signal_number);
void child_kill(struct child *child);
