#pragma once

#include "base/common.h"
#include <sys/types.h>

// Copies as much of a traced thread's memory as is readable from `abs_addr` on, and returns how much.
size_t memory_read(pid_t tid, uint64_t abs_addr, void *bytes, size_t size);
