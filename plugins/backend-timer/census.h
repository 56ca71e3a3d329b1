// Asks the kernel what the library cannot tell: which children there are, who has gone, and how much CPU
// time each process has used in all.
#pragma once

#include "family.h"

// Also reads the channel, and settles every member. Returns the CPU time that the asking took.
uint64_t census_take(struct family *family, bool is_final);
// The CPU time of all the children that profcore has waited for.
uint64_t census_reaped_ns(void);
