// Chooses the viewer, and shows it the finished profile.
#pragma once

#include "destinations.h"

// The viewer that would show the file at `path`, or for NULL a profile that has no file. NULL if none is
// wanted.
struct instance *viewers_find(const struct destinations *destinations, const char *path);
// What the user asked of a viewer is checked before the run. Any other is loaded only once it is needed.
bool viewers_check(const struct destinations *destinations, pc_error *error);
// Shows the profile if that is wanted, until the user interrupts.
void viewers_serve(const struct destinations *destinations, const pc_profile *profile);
