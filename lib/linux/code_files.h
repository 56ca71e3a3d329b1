// Describes a process's executable memory as mapping events. A file is used only once it proves to be the
// very one that was mapped, and otherwise the module has a name and no contents.
#pragma once

#include "base/common.h"
#include <profcore/events.h>

#define DELETED_MARK " (deleted)" // ends the path of a file that has no name

// A line of /proc/PID/maps, or a perf record.
struct code_region {
	uint32_t pid;
	uint64_t start, end, file_offset;
	uint32_t major, minor;
	uint64_t inode;
	uint64_t generation; // of the inode; 0 if unknown
	uint64_t mapped_ns;  // on clock_now_ns; 0 if it has just been seen in /proc
	const char *path;    // as the kernel spells it
	bool is_shared;
	bool replaces_file; // with mapped_ns: a file's code was there before, so this may be a copy of it
};

bool code_region_is_anonymous(const struct code_region *region);

// A cache of bounded size, for one thread.
struct code_files;

struct code_files *code_files_create(void);
// Takes NULL too.
void code_files_destroy(struct code_files *files);
// What the event points to lasts until the next call, or until code_files_release.
pc_mapping_event code_files_describe(struct code_files *files, const struct code_region *region,
                                     uint64_t time_ns);
// Call it once the event is emitted: until then the file is open, and its disk cannot be unmounted.
void code_files_release(struct code_files *files);
