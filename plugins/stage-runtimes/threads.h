// What is kept for each thread that was walked: its name, and the locations of its last stack. A backend
// may emit that stack again for as long as the thread waits, so their release is put off.
#pragma once

#include "base/hash.h"
#include <profcore/sink.h>

// Starts as {sink}.
struct threads {
	pc_sink *sink;
	struct map by_tid;
	size_t count_after_sweep;
	VEC(const pc_location *) released;
	size_t released_after_sweep;
};

void threads_keep_stack(struct threads *threads, const pc_walk *walk);
void threads_set_name(struct threads *threads, const pc_walk *walk, const char *name);
void threads_release_later(struct threads *threads, const pc_location *location);
// Between walks: now and then releases what no living thread's stack has.
void threads_tidy(struct threads *threads);
void threads_deinit(struct threads *threads);
