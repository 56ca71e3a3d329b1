// Cuts a profile into pprof files that Pyroscope accepts and files rightly.
#pragma once

#include "views/views.h"

// Takes the gzipped bytes. `service` is the label service.name of the part's processes, or NULL.
typedef void part_fn(void *context, const char *service, const pc_profile *part, struct buffer body);

bool profile_render_parts(const pc_host *host, const pc_profile *profile, part_fn *take, void *context,
                          pc_error *error);
