// A program to start: its command, its environment, and its runs.
#pragma once

#include "base/vec.h"
#include "os/child.h"
#include "os/job.h"

struct launcher {
	struct arena arena;
	VEC(const char *) command, environment; // each ends with NULL
	char *program;
	struct child child;
	struct witness witness;
	unsigned signals_passed;
	bool is_running;
	int exit_status;
};

// Takes [VAR=value...] COMMAND [ARG...]. On failure exit_status is what profcore should give.
bool launcher_init(struct launcher *launcher, const char *const *words, size_t count, pc_error *error);
// The same for a program and its arguments, which end with NULL.
bool launcher_init_with(struct launcher *launcher, const char *program, char **arguments, pc_error *error);
void launcher_deinit(struct launcher *launcher);
const char *launcher_get_variable(const struct launcher *launcher, const char *name);
void launcher_set_variable(struct launcher *launcher, const char *name, const char *value);
// The command as a shell would take it. The caller frees it.
char *launcher_describe(const struct launcher *launcher);

// Makes the process, held until child_release.
bool launcher_create(struct launcher *launcher, pc_error *error);
// Ends one that was never released.
void launcher_abandon(struct launcher *launcher);
// Lets it run as part of our job: see launcher_pass_signals.
void launcher_release(struct launcher *launcher);
// Passes on a request to stop that the program has not got by itself, and follows it when it is suspended.
// Returns whether there has been a new request.
bool launcher_pass_signals(struct launcher *launcher);
// Waits for its end, passing signals on. Kills it once the clock passes `kill_ns`. False if it never started.
bool launcher_wait(struct launcher *launcher, uint64_t kill_ns, pc_error *error);
// Notices the program's end, which clears is_running. False if it turns out never to have started.
bool launcher_check(struct launcher *launcher, pc_error *error);
// Creates it, releases it and waits.
bool launcher_run(struct launcher *launcher, uint64_t end_ns, pc_error *error);
