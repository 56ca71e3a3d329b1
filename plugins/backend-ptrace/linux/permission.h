// Whether this user may trace, and what to do if not.
#pragma once

#include "base/error.h"
#include <profcore/command.h>

// Why ptrace gave this errno for the process.
void explain_refusal(uint64_t pid, int reason, pc_error *error);
// pc_doctor.examine_machine.
void examine_permission(void *self, pc_finding_fn *report, void *context);
