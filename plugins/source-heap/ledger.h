// Turns the library's messages into samples and releases, and keeps each process's live blocks.
#pragma once

#include "channel/receiver.h"

struct ledger {
	struct receiver receiver;
	uint64_t interval;
	// Optional: hears of each program that has loaded the library.
	void (*greet)(void *context, uint64_t pid, uint64_t time_ns);
	void *greet_context;

	uint64_t rounding_state;
	int64_t live, peak, reported_peak; // bytes, in all processes
	uint64_t seen_lost_frees, seen_lost_samples;
	uint64_t stackless_count, thinned_count;
	uint64_t measured_ns, measure_turn;
	int64_t most_resident;
	struct text_table examined_programs;
};

// The caller has set up the channel, `interval` and `greet`.
void ledger_init(struct ledger *ledger, const pc_host *host, pc_sink *sink);
// Emits what has come, and returns how many messages that was.
size_t ledger_read(struct ledger *ledger);
void ledger_deinit(struct ledger *ledger);
PRINTF_LIKE(2, 3) void ledger_note(struct ledger *ledger, const char *format, ...);
// Says so if some of the program's allocations bypass the library.
void ledger_examine_program(struct ledger *ledger, const char *path, const char *name);
