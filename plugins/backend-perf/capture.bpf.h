// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The part of live_stack.bpf.c that runs a process's capture plan, if it has one.

// The C library's <stdint.h> is not written for this target.
#define PC_CAPTURE_HAS_TYPES
typedef __s8 int8_t;
typedef __u8 uint8_t;
typedef __u32 uint32_t;
typedef __s64 int64_t;
typedef __u64 uint64_t;

#define PC_CAPTURE_OPAQUE(value) barrier_var(value)
#include "capture_key.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 16384);
	__uint(key_size, sizeof(struct capture_key));
	__uint(value_size, sizeof(struct capture_order));
} orders SEC(".maps");

// In a map, since the verifier would follow each value that a variable on the stack can take.
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(pc_capture_run));
} runs SEC(".maps");

struct capturing {
	const pc_capture_plan *plan;
	pc_capture_run *run;
	__u8 *ring;
	__u64 last_offset;
};

static __always_inline const struct capture_order *own_order(void)
{
	__u64 mm = kernel_word(bpf_get_current_task() + settings.task_mm);
	struct capture_key key = {kernel_word(mm + settings.mm_start_stack),
	                          kernel_word(mm + settings.mm_end_code)};
	return bpf_map_lookup_elem(&orders, &key);
}

// How much of the ring to set aside. By default that is enough for some 3,000 frames.
__noinline __u64 capture_room(void)
{
	const struct capture_order *order = own_order();
	return order && order->plan.step_count ? settings.ring_size / 6 : 0;
}

__noinline int is_urgent(void)
{
	const struct capture_order *order = own_order();
	return order && order->is_urgent;
}

static __always_inline int read_user(void *to, __u32 length, __u64 abs_addr)
{
	return bpf_probe_read_user(to, length, (const void *)abs_addr) == 0;
}

static long capture_step(__u32 step, struct capturing *capturing)
{
	return capturing->run->used > capturing->last_offset ||
	       !pc_capture_advance(capturing->plan, capturing->run, capturing->ring, settings.ring_size,
	                           read_user);
}

// Writes the pieces at `offset` in the ring, and gives their length.
__noinline __u64 capture(__u64 thread_pointer, __u64 offset, __u64 room)
{
	__u32 first = 0;
	const struct capture_order *order = room ? own_order() : NULL;
	pc_capture_run *run = bpf_map_lookup_elem(&runs, &first);
	struct copy_ring *ring = own_ring();
	if (!order || !run || !ring)
		return 0;
	*run = (pc_capture_run){{thread_pointer}, .used = offset};
	struct capturing capturing = {&order->plan, run, (__u8 *)(ring + 1),
	                              offset + room - PC_PIECE_SIZE(PC_CAPTURE_MAX_PIECE)};
	bpf_loop(PC_CAPTURE_MAX_RUN, capture_step, &capturing, 0);
	return run->used - offset;
}
