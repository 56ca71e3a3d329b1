// Go's own function table, which survives stripping, and tells where the runtime changes stacks.
#pragma once

#include "objfile/go_table.h"
#include "unwind/rule.h"

bool go_rule(const struct go_table *table, const struct objfile *file, const struct cpu *cpu,
             struct site site, struct rule *rule);
