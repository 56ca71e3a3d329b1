// Each system has a file that defines this.
#pragma once

#include "base/common.h"

// How much of the process's memory is in RAM. 0 when it has ended, has none, or is not ours to see.
uint64_t resident_bytes(uint64_t pid);
