// The lines of perf script's output. -F picks the fields, but their order is fixed:
//     COMM PID/TID [CPU] MISC TIME: PERIOD EVENT: TRACE-OR-ADDRESS
// and then "IP SYMBOL+0xOFFSET (DSO)", on the same line or once for each frame on the lines below.
#pragma once

#include "base/common.h"

struct header {
	const char *comm, *event;
	size_t comm_length, event_length;
	bool has_pid, has_tid, has_cpu, has_time;
	uint64_t pid, tid, cpu, time_ns, period;
	const char *frame; // the sampled frame, when it is on this line
};

// True when the line has a time, an event or a frame. Any other line may still be a COMM and a PID,
// so `header` is filled in either way.
bool header_parse(const char *line, struct header *header);
// Whether the text is an address, alone or before a symbol.
bool frame_is_valid(const char *text);
// Where the registers or the instruction of -F iregs, uregs, insn and insnlen start, or NULL. They follow
// the frame, or have a line of their own below a stack.
const char *line_find_extras(const char *line);
// Whether this is a record that --show-mmap-events and its like print, and not a sample.
bool header_is_record(const char *line);
