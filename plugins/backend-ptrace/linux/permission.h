// Whether this user may trace, and what to do if not.
#pragma once

#include "base/error.h"
#include <profcore/command.h>
#include <profcore/sink.h>

// Why ptrace gave this errno for the process.
void explain_refusal(uint64_t pid, int reason, pc_error *error);
// After an exec: emits a note if being traced has cost the program its setuid or setgid.
void note_lost_privilege(pc_sink *sink, uint32_t pid);
// pc_doctor.examine_machine.
void examine_permission(void *self, pc_finding_fn *report, void *context);
