// Starts the destinations, and looks after those that follow the run as it happens.
#pragma once

#include "destinations.h"
#include "window/timeline.h"

// Also says what the timeline is to keep. Fails only if no destination is left.
bool listeners_start(struct destinations *destinations, struct timeline_plan *plan, pc_error *error);
// Once the recording has begun: the listeners' files replace the old ones.
void listeners_publish(struct destinations *destinations);
// With `succeeded` false, files that were not yet published are discarded.
void listeners_stop(struct destinations *destinations, bool succeeded);
