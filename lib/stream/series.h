// The files of a continuous recording, whose paths hold %n for the window's number and %t for its start.
#pragma once

#include "base/error.h"

// Gives a path without either a "-%n" before its extension. The caller frees these.
char *series_pattern(const char *path, size_t extension_length, pc_error *error);
char *series_path(const char *pattern, uint64_t number, uint64_t unix_time_ns, uint64_t every_ns);
// The highest number among the files that fit the pattern, or 0.
uint64_t series_last_number(const char *pattern);
// Deletes the oldest files that fit the pattern, those of earlier runs too, but never `newest`.
// A limit of 0 is none.
void series_prune(const char *pattern, const char *newest, uint64_t most_files, uint64_t most_bytes);
