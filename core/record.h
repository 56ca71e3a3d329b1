// `profcore record`.
#pragma once

#include "app.h"

// Returns the exit status, and sets a message if that tells of a failure.
int record_command(struct app *app, const char *const *words, size_t count, pc_error *error);
