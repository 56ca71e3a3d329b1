// Each thread's and each goroutine's last stack in a profile, and who waits for whom.
#pragma once

#include "calltree/waits.h"
#include "sleepers.h"

struct dumped_thread {
	uint32_t process;
	bool is_goroutine;
	uint64_t id;
	const char *name;  // NULL for a goroutine
	uint32_t stack;    // PC_NO_ROW if none was taken
	const char *state; // "running", "sleeping"
	enum wait_kind kind;
	int64_t count; // how many it stands for: goroutines without an id may be summed

	// With a mutex or a join:
	uint64_t mutex_addr; // 0 for a join
	uint64_t awaited_id; // as the process knows that thread; 0 if unknown
	struct dumped_thread *awaited;
	bool waits_for_good, is_deadlocked;
};

struct dumped_threads {
	struct dumped_thread *items;
	size_t count, capacity;
};

// `sleepers` has a struct sleeper for a tid, as of its last stack.
void dumped_threads_init(struct dumped_threads *threads, const struct functions *functions,
                         const struct map *sleepers);
void dumped_threads_deinit(struct dumped_threads *threads);

void dump_print(struct buffer *out, const struct dumped_threads *threads, const struct functions *functions);
