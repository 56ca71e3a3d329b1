// Ranks waiting time so that the first rows answer "why is it slow?".
//
// Every wait ends in the same few functions of the kernel and the C library, so it is charged to the
// program's own function that asked for it. Threads that only idled are set apart, as a pool of them
// outweighs any real delay.
#pragma once

#include "calltree/functions.h"

// The value of parked goroutines' time, and the label of those samples of it that are mere idling.
#define GOROUTINE_WAIT "goroutine_wait"
#define GOROUTINE_IDLE_LABEL "idle"

enum wait_kind {
	WAIT_OTHER,
	WAIT_LOCK,
	WAIT_IO,
	WAIT_CPU_QUEUE,
	// The program chose to make those below.
	WAIT_SLEEP,
	WAIT_POLL,
	WAIT_CONDITION,
	WAIT_CHILD, // for a process or a thread to end
};

struct wait_site {
	uint32_t function;
	uint32_t caller; // NO_ROW, unless the function only waits for others, is a library's, or has no name
	enum wait_kind kind;
	bool is_runtimes; // the stack has no code of the program's, as in a garbage collector's thread
	uint32_t thread_count;
	int64_t amount;
};

struct wait_list {
	struct wait_site *items;
	size_t count, capacity;
	int64_t amount;
};

struct waits {
	struct wait_list ranked; // longest first, with those that the program chose counting half
	struct wait_list idle;   // where the idle threads stayed, longest first
	bool *is_idle;           // by thread. None is if the other threads did next to nothing
	uint32_t idle_thread_count;
	bool is_of_goroutines; // then the counts are those of an average moment, and no thread is idle
};

// `amounts` has each sample's waiting time in nanoseconds, or 0 to leave the sample out.
void waits_init(struct waits *waits, const struct functions *functions, const int64_t *amounts);
// The same for amounts of GOROUTINE_WAIT.
void waits_init_goroutines(struct waits *waits, const struct functions *functions, const int64_t *amounts);
void waits_deinit(struct waits *waits);

// What the ranking divides such a wait's time by.
int wait_kind_discount(enum wait_kind kind);
// "lock", "I/O", "CPU queue".
const char *wait_kind_label(enum wait_kind kind);
// "function <- caller", or as function_add_label.
void wait_add_label(struct buffer *out, const struct functions *functions, const struct wait_site *wait,
                    size_t width);
// "32 threads only idled, for 64.0 s: 30 in work, 2 in main", or nothing.
void waits_add_idle_line(struct buffer *out, const struct waits *waits, const struct functions *functions,
                         size_t width);
// A heading, the first rows and the idle threads' line. `width` is at least 60.
void waits_add_table(struct buffer *out, const struct waits *waits, const struct functions *functions,
                     size_t most_rows, size_t width);

// Finds the function and the kind of a stack's wait, and remembers what it learns of each function.
struct wait_finder {
	const struct functions *functions;
	struct function_traits *traits;
	bool *has_script; // by stack
};

void wait_finder_init(struct wait_finder *finder, const struct functions *functions);
void wait_finder_deinit(struct wait_finder *finder);
struct wait_site wait_find(struct wait_finder *finder, uint32_t stack);
// The same, but a sample that waited for a CPU is of that kind.
struct wait_site wait_of_sample(struct wait_finder *finder, const pc_sample_row *sample);
