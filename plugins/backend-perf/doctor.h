// What perf events can do on this machine for this user, and how to get the rest.
#pragma once

#include <profcore/profcore.h>

void doctor_examine_machine(pc_finding_fn *report, void *context);
