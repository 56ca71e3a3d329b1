// Questions about the paths that outputs go to.
#pragma once

#include "base/error.h"

// Whether writing `output` would replace `other`, which need not exist yet.
bool place_is_same(const char *output, const char *other);
// Whether a file could be written there now. Changes nothing.
bool place_check(const char *path, pc_error *error);
// Renames the file that is there, "profile.json.gz", to the next of "profile.1.json.gz" and so on. Sets
// *kept_path, which the caller frees, or leaves it if there is no such file.
bool place_clear(const char *path, char **kept_path, pc_error *error);
