// Reads goroutines while they run on. A stack counts only if its goroutine stood still while it was copied.
#pragma once

#include "go_process.h"

// As in Go's src/runtime/runtime2.go.
enum g_status {
	STATUS_RUNNABLE = 1,
	STATUS_RUNNING = 2,
	STATUS_SYSCALL = 3,
	STATUS_WAITING = 4,
	STATUS_COPYING_STACK = 8,
	STATUS_PREEMPTED = 9,
	STATUS_LEAKED = 10,
};

// Has no padding, so that two can be compared as bytes.
struct goroutine {
	uint64_t id, start_pc;
	uint64_t pc, sp, link, frame_pointer, stack_top;
	uint32_t status;
	uint16_t wait_reason, run_count;
};

// Starts as {0}, and keeps its buffers from one use to the next.
struct goroutine_reader {
	VEC(uint64_t) addresses;
	VEC(struct goroutine) all; // a process only adds to its list, and reuses the places of those that ended
	VEC(uint8_t) bytes;
	VEC(pc_frame) frames;
};

void goroutine_reader_deinit(struct goroutine_reader *reader);
// Fills in `all`.
bool goroutines_read(struct goroutine_reader *reader, const struct go_process *process);
// Gives the sample the stack of all.items[index], which it brings up to date. The frames last until the next
// call. False if the goroutine is running, has ended or will not stand still.
bool goroutine_unwind(struct goroutine_reader *reader, const struct go_process *process, size_t index,
                      pc_sink *sink, pc_sample_event *sample);

// As Go's own dumps spell it, or NULL for one that has ended. It lasts as long as the process.
const char *goroutine_state(const struct goroutine *goroutine, struct go_process *process);
// Whether it is the runtime's own, such as the garbage collector's. Go's own dumps leave those out too.
bool goroutine_is_runtimes(const struct goroutine *goroutine, struct go_process *process);
