// What capture.bpf.h and capture.c share.
#pragma once

#include <linux/types.h>
#include <profcore/capture.h>

// A process's plan is found by two addresses of its program. Unlike a pid, they are the same in every
// namespace, pass to a fork at once, and change with exec.
struct capture_key {
	__u64 start_stack, end_code;
};

struct capture_order {
	pc_capture_plan plan; // may have no steps
	__u64 is_urgent;      // see pc_runtime_need
};
