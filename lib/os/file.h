// Files and folders. Paths are UTF-8 on every system, and no descriptor leaks into a child.
#pragma once

#include "base/error.h"
#include "base/text.h"

#ifdef _WIN32
#define PATH_LIST_SEPARATOR ';'
#else
#define PATH_LIST_SEPARATOR ':'
#endif

// The caller frees each of these.
// `name` itself when that is absolute.
char *path_join(const char *folder, const char *name);
// "." for a bare name.
char *path_folder(const char *path);
// Absolute, with links followed. NULL when there is no such file.
char *path_resolve(const char *path);
// Follows only the links that this user, or the caller of sudo, has made. The file need not exist.
char *path_follow_own_links(const char *path);
// profcore's folder among this user's caches, which may not exist yet. NULL when there is no home.
char *path_of_cache(void);

bool path_is_absolute(const char *path);

enum file_kind {
	FILE_KIND_REGULAR,
	FILE_KIND_FOLDER,
	FILE_KIND_OTHER
};

struct file_info {
	enum file_kind kind;
	uint64_t size, modified_ns, device, inode, owner;
};

// Follows links. False when there is no such file.
bool file_info_get(const char *path, struct file_info *info);
bool file_is_regular(const char *path);
bool file_remove(const char *path);
// Fails if `to` exists.
bool file_rename(const char *from, const char *to);

// Makes the missing parents too, for their owner alone.
bool folder_create(const char *path, pc_error *error);
// Visits each name but "." and "..", in no order. False when the folder cannot be read.
bool folder_list(const char *path, void (*visit)(void *context, const char *name), void *context);

// A regular file, mapped for reading. Never waits on a FIFO or opens a device. If the file shrinks,
// the missing part reads as zeros once mapped_file_guard has run.
struct mapped_file {
	struct span bytes;
	struct file_info info;
};

bool mapped_file_init(struct mapped_file *file, const char *path, pc_error *error);
// Takes {0} too.
void mapped_file_deinit(struct mapped_file *file);
// Lets part of a mapped file leave this process's resident memory. It stays readable.
void mapped_file_evict(struct span part);
// For main, once. Covers every mapping in the process.
void mapped_file_guard(void);
// Whether the guard has had to supply zeros.
bool mapped_file_shrank(void);

// Reads from start to end: a file, a pipe, or "-" for standard input.
struct file_reader {
	intptr_t handle;
	bool is_open;
};

bool file_reader_init(struct file_reader *reader, const char *path, pc_error *error);
// Sets *count to 0 at the end.
bool file_reader_read(struct file_reader *reader, void *bytes, size_t capacity, size_t *count,
                      pc_error *error);
bool file_reader_read_all(struct file_reader *reader, struct buffer *out, pc_error *error);
void file_reader_deinit(struct file_reader *reader);
// Appends a regular file, even one whose size is not known, such as those in /proc.
bool file_read_all(const char *path, struct buffer *out, pc_error *error);

// A file being written. It has no name, or a random one, until it is published: then it replaces
// what was at its path in one step, a link included. A path that names a pipe or a device, or "-"
// for standard output, is written in place.
struct new_file {
	intptr_t handle;
	char *path, *temporary_path;
	bool is_open, is_published;
};

enum new_file_flags {
	NEW_FILE_PRIVATE = 1 << 0, // only its owner may read it
	// The user named it. It keeps the mode of the file that it replaces, the user's own links are followed,
	// and under sudo it belongs to the user who called sudo.
	NEW_FILE_FOR_CALLER = 1 << 1,
};

bool new_file_init(struct new_file *file, const char *path, unsigned flags, pc_error *error);
// In the system's folder for temporary files, never to be published.
bool new_file_init_scratch(struct new_file *file, pc_error *error);
bool new_file_write(struct new_file *file, const void *bytes, size_t size, pc_error *error);
bool new_file_sync(struct new_file *file, pc_error *error);
// Writing may go on afterwards.
bool new_file_publish(struct new_file *file, pc_error *error);
// Maps what has been written so far.
bool new_file_map(struct new_file *file, struct mapped_file *mapped, pc_error *error);
// Discards a file that was not published. Takes {0} too.
void new_file_deinit(struct new_file *file);
