// `profcore record`.
#pragma once

#include "run.h"

// Returns the exit status, and sets a message if that tells of a failure.
int record_command(struct run *run, const char *const *words, size_t count, pc_error *error);
