// What a recording is of: a command, some running processes, or the machine.
#pragma once

#include "config/instances.h"
#include "config/plans.h"

struct targets {
	uint32_t kind; // a pc_target
	VEC(uint64_t) pids;
	size_t numbered_count; // the first pids, which the user gave as numbers; a selector found the rest
};

bool targets_init(struct targets *targets, const struct record_plan *plan, const instances *selectors,
                  bool has_command, pc_error *error);
void targets_deinit(struct targets *targets);
