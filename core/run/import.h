// `profcore import`, and loading a profile for a command.
#pragma once

#include "deliver/destinations.h"
#include "run.h"
#include "window/timeline.h"

// Merges the files into one profile. `destinations` may be NULL.
struct profile *import_files(struct run *run, const char *const *paths, size_t count,
                             struct destinations *destinations, pc_error *error);
// Returns the exit status.
int import_command(struct run *run, const char *const *paths, size_t count, pc_error *error);
// The same, but writes no file that was not asked for.
int load_command(struct run *run, const char *const *paths, size_t count, pc_error *error);
