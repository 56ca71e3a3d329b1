// A running Go program, which is only ever read and never stopped.
#pragma once

#include "base/hash.h"
#include "layout.h"
#include "linux/code_files.h"
#include "objfile/go_table.h"
#include <profcore/sink.h>

#ifdef __aarch64__
#define OUR_ARCH PC_ARCH_ARM64
#else
#define OUR_ARCH PC_ARCH_X86_64
#endif

struct go_process {
	uint32_t pid;
	uint64_t device, inode; // of its program
	struct objfile *file;
	struct go_table table;
	uint64_t load_bias; // an abs_addr less its rel_addr
	struct references candidates;
	struct go_layout layout; // all_gs is 0 until it is known
	char *reasons[UINT8_MAX + 1];
};

// False, with nothing to free, unless the process runs a Go program.
bool go_process_init(struct go_process *process, uint32_t pid);
void go_process_deinit(struct go_process *process);
// False once it has ended, or runs another program.
bool go_process_is_alive(const struct go_process *process);
// Finds the layout, and tells the sink of the mappings. It may succeed later if the process has just started.
bool go_process_prepare(struct go_process *process, pc_sink *sink, uint64_t time_ns, pc_error *error);
// The text lasts as long as the process.
const char *go_process_reason(struct go_process *process, uint8_t number);
// "" where no function is.
const char *go_process_function(const struct go_process *process, uint64_t abs_addr);
