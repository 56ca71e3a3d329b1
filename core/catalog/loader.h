// Opens plugin files. The only part that knows libltdl, which is not safe for two threads at once.
#pragma once

#include "base/error.h"

// Returns the file's descriptor, not yet checked. The file stays loaded until the process ends,
// since libraries such as OpenSSL do not survive being unloaded.
const pc_plugin *loader_open(const char *path, pc_error *error);
