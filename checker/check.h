// What `profcore plugins --check FILE` puts a plugin's interfaces through.
#pragma once

#include "run/run.h"

// Tries one interface in this process. False, with what is wrong, if it breaks a promise.
bool check_interface(struct run *run, struct instance *instance, const char *interface, pc_error *error);
