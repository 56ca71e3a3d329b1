// A fake address space: a row of pieces as in profcore/capture.h. What is not memory, such as a symbol or
// the registers, is a piece too, whose address is a hash of its name.
#pragma once

#include "base/common.h"
#include <profcore/unwinder.h>

struct space_setting {
	uint64_t module_start, module_size;
	uint64_t arch, pid, tid, pc, known, thread_pointer, registers[PC_REGISTER_COUNT];
};

void space_load(struct span pieces);
// Stops a real thread and answers from that instead, while writing each answer to standard output.
void space_record(uint64_t tid, const char *module_path, uint64_t module_start);

// An address that has several pieces gives them in turn, as memory that changes would.
bool space_read(uint64_t abs_addr, void *bytes, size_t length);
bool space_read_setting(struct space_setting *setting);
uint64_t space_find_symbol(const char *name, uint64_t *size);
