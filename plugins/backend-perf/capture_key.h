// What capture.bpf.h and capture.c share.
#pragma once

#include <linux/types.h>

// A process's plan is found by two addresses of its program. Unlike a pid, they are the same in every
// namespace, pass to a fork at once, and change with exec.
struct capture_key {
	__u64 start_stack, end_code;
};
