// Cuts a profile into pprof files that Pyroscope accepts and files rightly.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include <profcore/profcore.h>

// Takes the gzipped bytes. `part` is a view that lasts for the call.
typedef void part_fn(void *context, const pc_profile *part, struct buffer body);

bool profile_render_parts(const pc_host *host, const pc_profile *profile, part_fn *take, void *context,
                          pc_error *error);
