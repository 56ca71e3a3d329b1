// Describes a process's executable memory as mapping events. A path is only a hint: the file may have
// been replaced, or lie in another mount namespace. So a file is used only once it proves to be the
// very one that was mapped, and otherwise the module has a name and no contents.
#pragma once

#include "base/common.h"
#include <profcore/events.h>

// A line of /proc/PID/maps, or a perf record.
struct code_region {
	uint32_t pid;
	uint64_t start, end, file_offset;
	uint32_t major, minor;
	uint64_t inode;
	uint64_t generation; // of the inode; 0 if unknown
	uint64_t mapped_ns;  // on clock_now_ns; 0 if it has just been seen in /proc
	const char *path;    // as the kernel spells it
};

// A cache of bounded size, for one thread.
struct code_files;

struct code_files *code_files_create(void);
// Takes NULL too.
void code_files_destroy(struct code_files *files);
// What the event points to lasts until the next call.
pc_mapping_event code_files_describe(struct code_files *files, const struct code_region *region,
                                     uint64_t time_ns);
