// Chooses the backend of a recording.
#pragma once

#include "sink.h"

// Starts the first that works here, of the one that --backend names, else those that the INI names,
// else the default ones. NULL if none does.
struct instance *backends_start(struct app *app, struct sink *sink, const pc_recording *recording,
                                pc_error *error);
