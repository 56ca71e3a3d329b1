// `profcore plugins --check FILE`: exercises a plugin, and says which promises of the ABI it breaks.
#pragma once

#include "app.h"

// `arguments` are profcore's own: each interface is tried in a new process that gets them again, so
// that a crash or a hang is a finding too. Returns the exit status, 1 if something is broken.
int check_command(struct app *app, const struct plugin *plugin, char **arguments);

// Tries one interface in this process. False, with what is wrong, if it breaks a promise.
bool check_interface(struct instance *instance, enum interface interface, pc_error *error);
