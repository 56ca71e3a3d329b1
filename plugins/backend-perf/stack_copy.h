// What live_stack.bpf.c and its reader share.
//
// Each CPU has a ring in one value of an array that the reader maps. Unlike BPF's own ring buffer, it
// takes records whose size is known only at run time without a second copy, and no lock that CPUs share.
#pragma once

#include <linux/types.h>

enum {
	COPY_PAGE_SIZE = 4096,
	COPY_MAX_SIZE = 8 << 20,
	COPY_OWN_PARTS =
		2, // a signal stack, and the stack that the signal interrupted; or both ends of a huge one
	COPY_OTHER_STACKS = 2,
	COPY_MAX_PARTS = COPY_OWN_PARTS + COPY_OTHER_STACKS,
	// Kept free of stacks, so that a full ring can still say which samples it had no room for.
	COPY_RESERVE = 64 << 10,
	COPY_HOLE_WORDS = COPY_MAX_SIZE / COPY_PAGE_SIZE / 64 + 1,
};

// Leads each ring. The offsets count from its end.
struct copy_ring {
	union {
		struct {
			__u32 head; // where the next stack_copy goes; there is always room for one
			__u32 is_copying;
		};
		__u64 writer_state; // both, by which the reader moves the head of an idle and empty ring to 0
	};
	__u32 apart[14];
	__u32 tail;          // the oldest stack_copy that the reader still needs
	__u32 has_rung;      // the doorbell, since the tail last moved. Each ring costs an interrupt.
	__u32 awaits_urgent; // the reader wants the doorbell for a sample of an urgent process
	__u32 rest[13];
};

enum copy_flags {
	COPY_NO_ROOM = 1 << 0,
	COPY_CUT = 1 << 1, // at the limit
	COPY_HAS_HOLES = 1 << 2,
	COPY_NO_STACK = 1 << 3,  // in the middle of exec, or for a thread that never leaves the kernel
	COPY_PREEMPTED = 1 << 4, // for a wait
};

struct copy_part {
	__u64 abs_addr;
	__u32 offset, length;
};

struct stack_copy {
	__u64 start_ns, end_ns;
	__u64 sp, pc, thread_pointer;
	__u64 queued_ns; // how long the thread has waited for a CPU, in all its life
	__u32 next;      // the offset of the following stack_copy
	__u32 flags;
	__u64 planned_size; // of all parts
	struct copy_part parts[COPY_MAX_PARTS];
	__u32 captured_offset, captured_length; // the output of the process's capture plan
	// With COPY_HAS_HOLES, a bit for each page that could not be read, counting through the parts.
	__u64 holes[COPY_HOLE_WORDS];
};

// What to copy for a thread besides; see other_stacks.h.
struct other_stacks {
	struct other_stack {
		__u64 start, end;
	} ranges[COPY_OTHER_STACKS];
};

// The loader fills this in.
struct copy_settings {
	// Offsets into the running kernel's structs. task_queued_time is 0 in a kernel without it.
	__u32 task_mm, task_thread_pointer, task_signal_stack, task_signal_stack_size;
	__u32 task_pid, task_tid, task_queued_time;
	__u32 mm_start_stack, mm_end_code, mm_code_pages, mm_arg_start, mm_arg_end;
	__u32 ring_size, limit;
	__u32 follows_family, sums_waits;
};
