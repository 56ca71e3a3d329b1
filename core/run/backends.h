// Chooses the backend of a recording.
#pragma once

#include "events/sink.h"

// Starts the first that works here, of the one that is `chosen`, else those that the INI names,
// else the default ones. NULL if none does.
struct instance *backends_start(const struct roster *roster, const char *chosen, struct sink *sink,
                                const pc_recording *recording, pc_error *error);
