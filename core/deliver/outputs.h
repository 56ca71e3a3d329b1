// Gives a finished profile to the outputs, and tells the user of it. One that fails cancels no other.
#pragma once

#include "destinations.h"
#include "profile/profile.h"

void outputs_write(struct destinations *destinations, const struct profile *profile);
void outputs_print_notes(struct log *log, const pc_profile *profile);
// The summary, the notes, the files.
void outputs_conclude(struct destinations *destinations, const struct profile *profile);
// See pc_run_service.render.
bool outputs_render(const struct roster *roster, const pc_profile *profile, const char *extension,
                    pc_bytes_fn *take, void *context, pc_error *error);
