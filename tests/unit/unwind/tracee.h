// A single-threaded x86-64 Linux program under ptrace, and unwinder plugins to try on it.
#pragma once

#include "base/vec.h"
#include "objfile/objfile.h"
#include <sys/types.h>

enum {
	MOST_FRAMES = 4096
};

struct tracee {
	pc_address_space space;
	pid_t pid;
	VEC(pc_mapping) mappings;
	VEC(struct known_module *) modules;
	VEC(pc_memory) writable; // without bytes
};

// Stopped at its first instruction.
void tracee_init(struct tracee *tracee, char **command);
void tracee_deinit(struct tracee *tracee);
// Waits for the next stop, and gives its signal; or 0 at the end.
int tracee_wait(struct tracee *tracee);
void tracee_read_mappings(struct tracee *tracee);
// A walk with every register, and no memory or frames yet.
pc_walk tracee_registers(const struct tracee *tracee);
// From `sp` to the end of its mapping. The caller frees the bytes.
pc_memory tracee_copy_stack(const struct tracee *tracee, uint64_t sp);
// Prints " module+0xADDRESS".
void tracee_print_address(const struct tracee *tracee, uint64_t abs_addr);

struct loaded_unwinder {
	const pc_unwinder *table;
	void *walker;
};

struct loaded_unwinder unwinder_load(const char *path);
// Does what pc_sink.unwind does, with room for MOST_FRAMES.
uint32_t unwinder_run(struct loaded_unwinder unwinder, const struct tracee *tracee, pc_walk *walk,
                      pc_frame *frames);
