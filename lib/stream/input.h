// A file as importers read it: gzip undone, UTF-16 converted to UTF-8, no byte order mark.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include <profcore/importer.h>

struct input;

// "-" is standard input.
struct input *input_open(const char *path, pc_error *error);
void input_close(struct input *input);
pc_input *input_table(struct input *input);
// The first bytes, followed by a NUL. Valid until the first read.
struct span input_head(const struct input *input);
// Why the bytes ended before the file did, or NULL.
const char *input_problem(const struct input *input);

bool input_read_all(const char *path, size_t largest, struct buffer *out, pc_error *error);
