// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The part of live_stack.bpf.c that takes the stack of a thread as it wakes another through a futex. For a
// lock, that is where it is released. Nothing runs for a lock that nobody waits for.
#pragma once

#include <linux/futex.h>

// Words of pt_regs.
#ifdef TARGET_ARM64
enum {
	CALL_NUMBER_WORD = 35,
	FUTEX_ADDRESS_WORD = 0,
	FUTEX_OPERATION_WORD = 1,
	FUTEX_CALL = 98
};
#else
enum {
	CALL_NUMBER_WORD = 15,
	FUTEX_ADDRESS_WORD = 14,
	FUTEX_OPERATION_WORD = 13,
	FUTEX_CALL = 202
};
#endif

enum {
	WAKE_SLOT_BITS = 12,
	// Of each futex, only the first wake in each tick is taken. A tick is 2 to this power nanoseconds.
	WAKE_TICK_BITS = 17,
};

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} wakes SEC(".maps");

// By a hash of the futex: a hash of that futex and the tick of its last wake.
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << WAKE_SLOT_BITS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u64));
} wake_ticks SEC(".maps");

SEC("raw_tracepoint/sched_waking")
int follow_wake(struct bpf_raw_tracepoint_args *context)
{
	__u32 pid = bpf_get_current_pid_tgid() >> 32;
	if (!is_recorded(pid))
		return 0;
	__u64 registers = (__u64)bpf_task_pt_regs(bpf_get_current_task_btf());
	if ((__u32)kernel_word(registers + CALL_NUMBER_WORD * 8) != FUTEX_CALL)
		return 0;
	__u32 command = kernel_word(registers + FUTEX_OPERATION_WORD * 8) & FUTEX_CMD_MASK;
	if (command != FUTEX_WAKE && command != FUTEX_WAKE_BITSET && command != FUTEX_UNLOCK_PI)
		return 0;
	// An interrupt may wake anyone meanwhile.
	if (kernel_id(context->args[0] + settings.task_pid) != pid)
		return 0;
	__u64 hash = (kernel_word(registers + FUTEX_ADDRESS_WORD * 8) ^ (__u64)pid << 40) * 0x9e3779b97f4a7c15ULL;
	__u64 mark = hash ^ bpf_ktime_get_ns() >> WAKE_TICK_BITS;
	__u32 slot = hash >> (64 - WAKE_SLOT_BITS), woken_tid = kernel_id(context->args[0] + settings.task_tid);
	__u64 *last_mark = bpf_map_lookup_elem(&wake_ticks, &slot);
	if (!last_mark || *last_mark == mark)
		return 0;
	*last_mark = mark;
	copy_stack(0);
	bpf_perf_event_output(context, &wakes, BPF_F_CURRENT_CPU, &woken_tid, sizeof woken_tid);
	return 0;
}
