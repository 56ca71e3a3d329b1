// The archives in which Windows symbol stores keep a compressed file, under a name such as app.pd_.
#pragma once

#include "base/error.h"

typedef bool cabinet_take_fn(void *context, const void *bytes, size_t size, pc_error *error);

bool is_cabinet(struct span bytes);
// Gives the first file's contents piece by piece.
bool cabinet_extract(struct span bytes, uint64_t size_limit, cabinet_take_fn *take, void *context,
                     pc_error *error);
