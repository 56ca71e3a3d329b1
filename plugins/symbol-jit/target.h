// A process's files as it sees them, through its mount and PID namespaces.
#pragma once

#include "os/file.h"

// Keeps a file or folder within reach after its name, its process and its namespace are gone.
struct pin {
	char *path; // that opens it; NULL when nothing is pinned
	int descriptor;
	struct file_info info;
};

// The file of that name in a pinned folder. Refuses links and all but regular files.
bool pin_file(struct pin *pin, const struct pin *folder, const char *name);
// `path` is absolute and in the namespace of `pid`, or with a pid of 0 any path of ours.
bool pin_folder(struct pin *pin, uint64_t pid, const char *path);
// Takes {0} too.
void pin_deinit(struct pin *pin);

struct target {
	uint64_t own_pid;  // as the process itself knows it
	uint64_t users[2]; // real, and that of the files that it makes
	uint64_t started_unix_ns;
};

// False, leaving `target` alone, when the process is gone or the system cannot tell.
bool target_read(struct target *target, uint64_t pid);
// The owner of the files that profcore makes.
uint64_t target_our_user(void);
