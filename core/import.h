// `profcore import`, and loading a profile for a command.
#pragma once

#include "outputs.h"

// Merges the files into one profile. `outputs` may be NULL.
struct profile *import_files(struct app *app, const char *const *paths, size_t count, struct outputs *outputs,
                             pc_error *error);
// Returns the exit status.
int import_command(struct app *app, const char *const *paths, size_t count, pc_error *error);
