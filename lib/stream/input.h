// A file as importers read it: gzip undone, UTF-16 converted to UTF-8, no byte order mark.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include <profcore/importer.h>

struct input;

// "-" is standard input.
struct input *input_open(const char *path, pc_error *error);
// The same for a file that may not swell without bounds: see unpack_limit_check.
struct input *input_open_limited(const char *path, uint64_t unpack_limit, pc_error *error);
void input_close(struct input *input);
pc_input *input_table(struct input *input);
// The first bytes, followed by a NUL.
struct span input_head(const struct input *input);
// Why the bytes ended before the file did, or NULL.
const char *input_problem(const struct input *input);
// Whether that problem is the limit. What was read until then should not be used.
bool input_is_refused(const struct input *input);

bool input_read_all(const char *path, size_t largest, struct buffer *out, pc_error *error);
