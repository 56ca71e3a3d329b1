// What hooks.bpf.h and its reader share.
#pragma once

#include <linux/types.h>

enum {
	MAX_PID = 1 << 22,      // the most that kernel.pid_max may be
	LONG_WAIT_NS = 5000000, // a wait this long is always reported by itself
	SEEN_LAYOUTS = 4096,
	MAX_ARGUMENTS_SIZE = 8192,
};

struct family {
	__u64 words[MAX_PID / 64];   // a bit for each process that is being recorded
	__u32 layouts[SEEN_LAYOUTS]; // hashes of the address spaces that were lately sampled
};

// Of one thread. The totals are of the waits that were not reported, and only grow.
struct wait_sums {
	__u64 since_ns;           // when the present wait began; 0 on a CPU
	__u64 total_ns[2], count; // blocked, then preempted
	__u32 is_preempted, has_stack;
};

// Reports go through perf's rings, and so arrive in order with all other records.
enum report_kind {
	REPORT_BLOCKED_WAIT, // has ended
	REPORT_PREEMPTED_WAIT,
	REPORT_ARGUMENTS, // of a new program; they follow the report
};

struct report {
	__u32 kind, pid, tid;
	__u32 length;   // of the arguments
	__u64 since_ns; // when the wait began; 0 if unknown
};
