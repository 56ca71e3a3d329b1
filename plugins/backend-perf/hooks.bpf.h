// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The part of live_stack.bpf.c that runs at the scheduler's tracepoints. With it, perf's events can be
// opened once for each CPU, rather than on each thread, where they cost time at every context switch.
#pragma once

#include "bpf_reports.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct family));
} family SEC(".maps");

// By tid. The entries of threads that have ended are the first to be replaced.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 16384);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct wait_sums));
} waits SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} reports SEC(".maps");

struct arguments_report {
	struct report report;
	char text[MAX_ARGUMENTS_SIZE];
};

// Too large for a program's stack.
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct arguments_report));
} arguments SEC(".maps");

static __always_inline __u32 kernel_id(__u64 address)
{
	__u32 id;
	bpf_probe_read_kernel(&id, sizeof id, (const void *)address);
	return id;
}

static __always_inline struct family *own_family(void)
{
	__u32 zero = 0;
	return bpf_map_lookup_elem(&family, &zero);
}

static __always_inline __u64 *family_word(__u32 pid)
{
	struct family *members = own_family();
	return members ? &members->words[pid % MAX_PID / 64] : NULL;
}

static __always_inline bool is_recorded(__u32 pid)
{
	if (!settings.follows_family)
		return true;
	__u64 *word = family_word(pid);
	return word && *word >> pid % 64 & 1;
}

// A file may be deleted soon after it is mapped, so the first sample after a new mapping wakes the reader.
// For perf's record of the mapping to do that would cost every program on the machine an interrupt.
static __always_inline void announce_new_code(__u64 memory)
{
	struct family *members = settings.follows_family ? own_family() : NULL;
	if (!members)
		return;
	__u64 hash =
		(kernel_word(memory + settings.mm_start_stack) ^ kernel_word(memory + settings.mm_code_pages) << 40) *
		0x9e3779b97f4a7c15ULL;
	__u32 *seen = &members->layouts[hash >> 32 & (SEEN_LAYOUTS - 1)];
	if (*seen == hash >> 32)
		return;
	*seen = hash >> 32;
	bpf_ringbuf_output(&doorbell, seen, sizeof *seen, BPF_RB_FORCE_WAKEUP);
}

// A process's bit outlasts it, and is set or cleared when its pid is used again.
SEC("raw_tracepoint/task_newtask")
int follow_fork(struct bpf_raw_tracepoint_args *context)
{
	__u32 pid = kernel_id(context->args[0] + settings.task_pid);
	__u32 tid = kernel_id(context->args[0] + settings.task_tid);
	__u64 *word = family_word(pid), bit = 1ULL << pid % 64;
	if (word && is_recorded(bpf_get_current_pid_tgid() >> 32))
		__sync_fetch_and_or(word, bit);
	else if (word)
		__sync_fetch_and_and(word, ~bit);
	if (settings.sums_waits)
		bpf_map_delete_elem(&waits, &tid);
	return 0;
}

static __always_inline void begin_wait(__u32 tid, bool is_preempted, __u64 now_ns)
{
	struct wait_sums *sums = bpf_map_lookup_elem(&waits, &tid);
	if (!sums) {
		struct wait_sums first = {.since_ns = now_ns, .is_preempted = is_preempted};
		bpf_map_update_elem(&waits, &tid, &first, BPF_ANY);
		return;
	}
	sums->is_preempted = is_preempted;
	sums->has_stack = false;
	sums->since_ns = now_ns;
}

static __always_inline void end_wait(void *context, __u32 pid, __u32 tid, __u64 now_ns)
{
	struct report report = {REPORT_BLOCKED_WAIT, pid, tid};
	struct wait_sums *sums = bpf_map_lookup_elem(&waits, &tid);
	if (sums) {
		report.since_ns = sums->since_ns;
		sums->since_ns = 0;
		if (!sums->has_stack && now_ns - report.since_ns < LONG_WAIT_NS) {
			sums->total_ns[sums->is_preempted & 1] += now_ns - report.since_ns;
			sums->count++;
			return;
		}
		report.kind = sums->is_preempted ? REPORT_PREEMPTED_WAIT : REPORT_BLOCKED_WAIT;
	}
	bpf_perf_event_output(context, &reports, BPF_F_CURRENT_CPU, &report, sizeof report);
}

// The arguments: whether it is a preemption, the task that leaves, the next one, and the former's state.
SEC("raw_tracepoint/sched_switch")
int follow_switch(struct bpf_raw_tracepoint_args *context)
{
	__u64 ids = bpf_get_current_pid_tgid(), next = context->args[2];
	__u32 next_pid = kernel_id(next + settings.task_pid);
	bool begins = is_recorded(ids >> 32), ends = is_recorded(next_pid);
	__u64 now_ns = begins || ends ? bpf_ktime_get_ns() : 0;
	if (begins)
		begin_wait(ids, (__u8)context->args[0] || !(__u32)context->args[3], now_ns);
	if (ends)
		end_wait(context, next_pid, kernel_id(next + settings.task_tid), now_ns);
	return 0;
}

// A short program is gone before its arguments could be read from /proc.
SEC("raw_tracepoint/sched_process_exec")
int follow_exec(void *context)
{
	__u32 zero = 0, pid = bpf_get_current_pid_tgid() >> 32;
	struct arguments_report *room = bpf_map_lookup_elem(&arguments, &zero);
	if (!room || !is_recorded(pid))
		return 0;
	__u64 memory = kernel_word(bpf_get_current_task() + settings.task_mm);
	__u64 start = kernel_word(memory + settings.mm_arg_start);
	__u64 length = kernel_word(memory + settings.mm_arg_end) - start;
	if (length > MAX_ARGUMENTS_SIZE)
		length = MAX_ARGUMENTS_SIZE;
	room->report = (struct report){REPORT_ARGUMENTS, pid, pid, length};
	if (!bpf_probe_read_user(room->text, length, (const void *)start))
		bpf_perf_event_output(context, &reports, BPF_F_CURRENT_CPU, room, sizeof room->report + length);
	return 0;
}
