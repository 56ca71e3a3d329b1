// What a launched program and this process must do as one: take signals, and stop for the shell.
#pragma once

#include "base/common.h"

// A signal does not say whether it went to us alone or to the whole process group. The witness is an idle
// process in the group that gets only the second kind. Where it cannot be had, it has seen nothing.
struct witness {
	uint64_t pid;
	int channel;
};

void witness_start(struct witness *witness);
// Takes {0} too.
void witness_stop(struct witness *witness);
// Now and then while no signal has come to us: forgets one that went to the witness alone.
void witness_tend(struct witness *witness);
// Whether it has got a request to end since this was last asked.
bool witness_got_signal(struct witness *witness);

// Whether the process is in our group, and so gets what the group does.
bool job_includes(uint64_t pid);
// Whether the process's group has the terminal. 0 is this process. Safe in a signal handler.
bool job_is_in_foreground(uint64_t pid);
// Stops this process as Ctrl+Z does, even where that signal is blocked.
void job_suspend(void);
// For a child that has stopped. The shell sees only us, so if either of us has the terminal we stop too.
void job_suspend_with(uint64_t pid);
