// Keeps the core's view of a process's code true. Only a debugger is told when a DLL comes or goes, and
// being one changes how a program behaves. So the code in each stack is checked as the stack is taken.
#pragma once

#include "base/vec.h"
#include "os/windows/win32.h"
#include <profcore/profcore.h>

struct image {
	uint64_t base, size;
	uint64_t fingerprint; // of its file's name and its headers
	uint64_t checked_in;  // the number of the last check
};

// Starts with the first three set.
struct images {
	pc_sink *sink;
	HANDLE process;
	uint64_t pid;
	VEC(struct image) known;
	uint64_t check_count;
	uint64_t next_search_ns;
};

void images_deinit(struct images *images);
// Emits the images that have come and gone. Both return whether they emitted anything.
bool images_scan(struct images *images);
bool images_check(struct images *images, const pc_frame *frames, size_t count, bool is_stuck);
