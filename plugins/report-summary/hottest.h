// The summary's tables of functions.
#pragma once

#include "calltree/functions.h"

// Script functions first, where scripts took a good part of the time. Each table starts with an empty line.
void hottest_add_tables(struct buffer *out, const struct functions *functions, const pc_value_column *value,
                        size_t most_rows, size_t width);
