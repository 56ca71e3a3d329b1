// Shows a walk to libunwind as a remote process: registers and stack from the sample, and unwind
// tables from the modules' files.
#pragma once

#include "base/hash.h"
#include "objfile/objfile.h"
#include <libunwind.h>

#if defined(__x86_64__)
#define HOST_ARCH PC_ARCH_X86_64
#define HOST_REGISTER_COUNT 16
#else
#define HOST_ARCH PC_ARCH_ARM64
#define HOST_REGISTER_COUNT 32
#endif

struct target_module {
	struct objfile *file; // NULL when it cannot be read
	struct objfile_section header;
	uint32_t entry_count;  // of the header's search table; 0 without one that libunwind can use
	struct map site_kinds; // by rel_addr: see plugin.c
};

// The argument of the accessors.
struct target {
	const pc_host *host;
	struct map modules; // by id
	// These are set for each walk.
	const pc_address_space *space;
	const pc_walk *walk;
	uint64_t address_mask;
	const pc_mapping *mapping; // of the frame being stepped from
	bool lacked_memory;
};

unw_addr_space_t target_create_address_space(void);
struct target_module *target_module(struct target *target, const pc_module *module);
void target_forget(struct target *target, uint64_t module_id);
void target_deinit(struct target *target);
