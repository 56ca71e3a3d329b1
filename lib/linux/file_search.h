// Finds the very file that a process mapped. A path is only a hint: the file may have been replaced or
// deleted, or lie in another mount namespace. So each candidate must prove to be the one.
#pragma once

#include "linux/code_files.h"
#include "os/file.h"
#include <sys/stat.h>

enum {
	REMEMBERED_ROOTS = 8
};

struct file_search {
	struct file_info own_root, own_namespace;
	// Processes lately seen in other namespaces. Their roots serve neighbours that have ended.
	uint32_t foreign_pids[REMEMBERED_ROOTS];
	unsigned foreign_count;
	// A program's mappings come in a burst, and one look at its root serves them all.
	uint32_t looked_pid;
	uint64_t looked_ns;
	bool is_foreign;
	char root[32];
};

struct found_file {
	int descriptor; // O_PATH; the caller closes it
	struct stat status;
};

void file_search_init(struct file_search *search);
// A folder that stands for the process's "/", or NULL where that is ours. Lasts until the next call.
const char *file_search_root(struct file_search *search, uint32_t pid);
// Tries only `path` under our own root, which is much cheaper than a look at the process.
bool file_search_here(const struct code_region *region, const char *path, struct found_file *found);
// Tries all other ways. `path` is the region's, without the mark of a deleted file.
bool file_search_in_process(struct file_search *search, const struct code_region *region, const char *path,
                            struct found_file *found);

// A path that opens the very file of a descriptor.
struct descriptor_path {
	char text[32];
};
struct descriptor_path descriptor_path(int descriptor);
