// The bytes of a program or library, kept readable whatever becomes of its file.
//
// A mapping does that for free, but it also keeps the file's mount busy and a deleted file's space taken.
// So where that would be in the way, the mapping is swapped for a copy in memory, at the same address.
#pragma once

#include "os/file.h"

struct pinned_file {
	struct mapped_file mapped;
	char *path, *root; // where the file was last seen, or NULL; and the root in that path, if it is not ours
	uint64_t head_hash;
	bool is_copy, may_be_unmounted;
};

// Maps `pin_path`. The file's process knows it as `path`, under `root` if that is not NULL.
bool pinned_file_init(struct pinned_file *file, const char *pin_path, const char *root, const char *path,
                      pc_error *error);
// Takes {0} too.
void pinned_file_deinit(struct pinned_file *file);
// A mapping keeps a deleted or replaced file's bytes, but shows what is written over them.
bool pinned_file_was_overwritten(const struct pinned_file *file);

// Copies the file now if its mount may go away or is nearly full. That may happen a moment after its
// program ends, which is sooner than we learn of the end.
void pinned_file_spare_mount(struct pinned_file *file);
// For a file that no process maps any more: whether it is deleted, or its mount may go away.
bool pinned_file_is_in_the_way(const struct pinned_file *file);
// Copies the file, unless the copies take too much memory already.
void pinned_file_let_go(struct pinned_file *file);

// pinned_file_spare_mount for any file that was just mapped from `path`.
void mapped_file_spare_mount(struct mapped_file *file, const char *path);

// What each system supplies for the above.
struct mount_info {
	uint64_t id, free_size;
};
bool mount_info_get(const char *path, struct mount_info *info);
bool mapped_file_swap_for_copy(struct mapped_file *file);
