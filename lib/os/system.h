// This process and the machine it runs on.
#pragma once

#include "base/error.h"
#include <stdio.h>

// For main, first. Makes the arguments and the console UTF-8, and the standard streams binary.
void system_init(int *argument_count, char ***arguments);
// A variable's value, or NULL when it is unset or empty. Lasts for the run.
const char *system_variable(const char *name);
// Every NAME=value, ending with NULL. Lasts for the run.
const char *const *system_environment(void);
// The caller frees these. NULL when unknown.
char *system_executable_path(void);
char *system_description(void);
// Fit for secrets.
bool system_random(void *bytes, size_t size);
// The width of the terminal that `stream` goes to, or 0 when it goes elsewhere.
unsigned system_terminal_width(FILE *stream);
// Raises the limit on open files as far as is allowed.
void system_allow_many_files(void);
// Whether that limit is all but reached.
bool system_is_short_of_files(void);
// Gives freed memory back, where the allocator would keep it.
void system_trim_memory(void);

// Loads a shared library for good, and fails with the system's reason if it lacks any symbol.
bool system_load_library(const char *path, pc_error *error);

// From here on a closed pipe or a file size limit is a write error, and does not end the process.
void system_survive_failed_writes(void);

// What the user or the system has asked of this process.
struct requests {
	unsigned stop_count;  // Ctrl+C, SIGTERM or a closed terminal, so far
	int stop_signal;      // the latest of them
	bool from_terminal;   // the terminal sent it, and so a launched program got it too
	unsigned pause_count; // SIGUSR1 and SIGUSR2, so far
	bool paused;          // SIGUSR1 came, and no SIGUSR2 since
};

// From here on those requests, and a child's end, only cut the main thread's sleep short. Failed writes
// are survived too.
void requests_catch(void);
struct requests requests_get(void);
// Whether a stop has been requested since the current step began.
bool requests_interrupted(void);
// Starts a step that only a further request interrupts.
void requests_begin_step(void);
// Starts a step that answers the requests itself, so that nothing else is interrupted.
void requests_defer(void);
