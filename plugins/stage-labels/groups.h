// The paths of control groups by their ids, for a process that is gone before /proc can be read.
#pragma once

#include "base/hash.h"

struct groups {
	char *root; // where the hierarchy that samples name is mounted, once that has been looked up
	struct map paths;
	struct arena arena;
};

// NULL if there is no such group any more.
const char *groups_path(struct groups *groups, uint64_t id);
void groups_deinit(struct groups *groups);
