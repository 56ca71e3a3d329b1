// Sums up where one process's goroutines were found parked. A server has thousands, with few stacks among
// them, so each second gives one sample for each stack, and another for those that only idle there.
#pragma once

#include "goroutines.h"

// Starts as {0}.
struct stays {
	VEC(struct stay) goroutines; // as in goroutine_reader.all
	VEC(struct place) places;
	struct row_index index; // of the places
	struct arena arena;     // their frames
	uint64_t first_look_ns, last_look_ns, last_flush_ns;
};

// Each parked goroutine that the reader has weighs the time since the last look.
void stays_look(struct stays *stays, struct goroutine_reader *reader, struct go_process *process,
                pc_sink *sink, uint64_t time_ns);
// Emits what has not been emitted yet, as samples with that time.
void stays_flush(struct stays *stays, uint64_t pid, pc_sink *sink, uint64_t time_ns);
void stays_deinit(struct stays *stays);
