// The running kernel and its drivers, as mappings that every process has.
#pragma once

#include "emitter.h"

// The address of the kernel's first instruction, or 0 when it is hidden from us.
uint64_t kernel_code_start(void);
void kernel_code_emit(struct emitter *emitter);
