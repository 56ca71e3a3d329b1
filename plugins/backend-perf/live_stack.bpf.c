// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Runs in the kernel with each sample, and copies the thread's stack from its pointer to its top. The
// sample itself still goes through perf's ring. A wrong top costs time or cuts a stack; it cannot
// falsify one, since only bytes that were really read are handed on.
#include "stack_copy.h"

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

// The kernel lets only GPL-compatible programs read user memory.
char program_license[] SEC("license") = "Dual MIT/GPL";

// Words of pt_regs, and where a ucontext keeps the stack pointer, counted from its uc_stack.
#ifdef TARGET_ARM64
enum {
	GOROUTINE_WORD = 28,
	SP_WORD = 31,
	PC_WORD = 32,
	RED_ZONE = 0,
	SAVED_SP_OFFSET = 416
};
#else
enum {
	GOROUTINE_WORD = 1,
	SP_WORD = 19,
	PC_WORD = 16,
	RED_ZONE = 128, // an epilogue's unwind rules still point at registers that it has popped
	SAVED_SP_OFFSET = 144
};
#endif

enum {
	MAX_STACK_SIZE = 64 << 20,
	UNKNOWN_STACK_COPY = 256 << 10,
	MAX_SIGNAL_FRAME_SIZE = 32 << 10,
	SIGNAL_FRAME_ALIGNMENT = 16,
	MAX_HOLE_SIZE = 2 << 20,
	BLANK_SEARCH_STEP = 32 << 10,
	OUTERMOST_SHARE = 64, // of the limit
};

const volatile struct copy_settings settings;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
} rings SEC(".maps");

// Holds no data: it wakes the reader when a ring fills, for new code, and for urgent samples.
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} doorbell SEC(".maps");

// By tid.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct other_stacks));
} other_stacks SEC(".maps");

// Those functions that are not static take only numbers. The verifier then checks each once, rather than
// for every path that leads to it, which would take longer than the rest of start-up.

// Set in a stack's top that is only a guess, so that the first page that cannot be read ends the copy.
#define GUESSED 1ULL

struct copying {
	__u64 abs_addr, top, offset, first_page, hole_start;
};

struct frame_search {
	__u64 base, at, interrupted_sp;
};

struct blank_search {
	__u64 at, end;
};

static __always_inline __u64 kernel_word(__u64 address)
{
	__u64 word;
	bpf_probe_read_kernel(&word, sizeof word, (const void *)address);
	return word;
}

static __always_inline __u64 user_word(__u64 address)
{
	__u64 word;
	bpf_probe_read_user(&word, sizeof word, (const void *)address);
	return word;
}

#include "hooks.bpf.h"

static __always_inline struct copy_ring *own_ring(void)
{
	__u32 cpu = bpf_get_smp_processor_id();
	return bpf_map_lookup_elem(&rings, &cpu);
}

#include "capture.bpf.h"

static __always_inline __u64 main_stack_top(__u64 task)
{
	return kernel_word(kernel_word(task + settings.task_mm) + settings.mm_start_stack);
}

// Go keeps the running goroutine in a register, and its stack's bounds first in that.
__noinline __u64 find_goroutine_top(__u64 sp, __u64 goroutine)
{
	__u64 bounds[2];
	// In other languages the register holds anything, and a read that faults is slow.
	if (goroutine < 1 << 20 || goroutine % 8 || goroutine >> 47 ||
	    bpf_probe_read_user(bounds, sizeof bounds, (const void *)goroutine))
		return 0;
	__u64 size = bounds[1] - bounds[0];
	bool is_stack = sp - bounds[0] < size && size <= 1 << 30 && !(size & (size - 1)) && bounds[0] % 2048 == 0;
	return is_stack ? bounds[1] : 0;
}

// The main stack ends where the kernel put the arguments, and a thread's at the control block that the C
// library puts on top. Anything else is a coroutine's.
__noinline __u64 find_top(__u64 sp, __u64 goroutine)
{
	__u64 task = bpf_get_current_task(), top = main_stack_top(task) + 64;
	if (top - sp < MAX_STACK_SIZE)
		return top & ~GUESSED;
	top = find_goroutine_top(sp, goroutine);
	if (top)
		return top;
	__u64 ids = bpf_get_current_pid_tgid();
	top = kernel_word(task + settings.task_thread_pointer);
	if (ids >> 32 == (__u32)ids || top - sp >= MAX_STACK_SIZE)
		return (sp + UNKNOWN_STACK_COPY) | GUESSED;
	// From further away than the limit, this may as well be a coroutine's stack that lies below the thread's.
	return top - sp <= settings.limit ? top & ~GUESSED : top | GUESSED;
}

// The first signal frame lies below register state of unknown size, and names its own stack's base.
static long search_signal_frame(__u32 step, struct frame_search *search)
{
	search->at -= SIGNAL_FRAME_ALIGNMENT;
	if (user_word(search->at) != search->base)
		return 0;
	search->interrupted_sp = user_word(search->at + SAVED_SP_OFFSET);
	return 1;
}

__noinline __u64 find_interrupted_sp(__u64 base, __u64 top)
{
	struct frame_search search = {base, top & -SIGNAL_FRAME_ALIGNMENT};
	bpf_loop(MAX_SIGNAL_FRAME_SIZE / SIGNAL_FRAME_ALIGNMENT, search_signal_frame, &search, 0);
	return search.interrupted_sp;
}

// The copy that is being made. Its ring's head has not moved yet.
static __always_inline struct stack_copy *copy_at_head(struct copy_ring *ring)
{
	__u64 head = ring->head;
	barrier_var(head);
	if (head > settings.ring_size - sizeof(struct stack_copy))
		return NULL;
	barrier_var(head); // or Clang may add it before the test, which the verifier refuses
	return (struct stack_copy *)((__u8 *)(ring + 1) + head);
}

// A page that was never touched, or is swapped out, cannot be read from here.
__noinline int mark_hole(__u64 page)
{
	struct copy_ring *ring = own_ring();
	struct stack_copy *copy = ring ? copy_at_head(ring) : NULL;
	__u64 word = page / 64;
	barrier_var(word);
	if (!copy || word >= COPY_HOLE_WORDS)
		return 0;
	if (!(copy->flags & COPY_HAS_HOLES))
		bpf_probe_read_kernel(copy->holes, sizeof copy->holes, NULL); // fails, and so clears them
	copy->flags |= COPY_HAS_HOLES;
	copy->holes[word] |= 1ULL << page % 64;
	return 0;
}

// Gives the length up to the page's end or the top, negated if that cannot be read.
__noinline long copy_page(__u64 abs_addr, __u64 top, __u64 offset)
{
	struct copy_ring *ring = own_ring();
	__u64 length = COPY_PAGE_SIZE - abs_addr % COPY_PAGE_SIZE;
	if (length > top - abs_addr)
		length = top - abs_addr;
	barrier_var(length);
	if (!ring || length > COPY_PAGE_SIZE || offset > settings.ring_size - COPY_PAGE_SIZE)
		return 0;
	return bpf_probe_read_user((__u8 *)(ring + 1) + offset, length, (const void *)abs_addr) ? -length
	                                                                                        : length;
}

static long copy_next_page(__u32 step, struct copying *copying)
{
	long length = copy_page(copying->abs_addr, copying->top & ~GUESSED, copying->offset);
	if (length == 0)
		return 1;
	if (length > 0) {
		copying->hole_start = copying->abs_addr + length;
	} else {
		// The first page may hold only the red zone.
		if ((copying->top & GUESSED && step > 0) || copying->abs_addr - copying->hole_start > MAX_HOLE_SIZE)
			return 1;
		mark_hole(copying->first_page + step);
		length = -length;
	}
	copying->abs_addr += length;
	copying->offset += length;
	return 0;
}

// Gives how far it got.
__noinline __u64 copy_part(__u64 abs_addr, __u64 top, __u64 offset, __u64 first_page)
{
	struct copying copying = {abs_addr, top, offset, first_page, abs_addr};
	bpf_loop(COPY_MAX_SIZE / COPY_PAGE_SIZE + 1, copy_next_page, &copying, 0);
	return copying.abs_addr - abs_addr;
}

// Where `size` bytes fit, or -1.
__noinline long find_room(__u64 after_head, __u64 tail, __u64 size)
{
	if (after_head + size < (after_head <= tail ? tail : settings.ring_size))
		return after_head;
	return after_head > tail && size < tail ? 0 : -1;
}

// Adds a range to the copy at the head, as far as the limit allows. Until it is copied, a part's length
// carries GUESSED.
__noinline int plan_part(__u64 index, __u64 start, __u64 top)
{
	struct copy_ring *ring = own_ring();
	struct stack_copy *copy = ring ? copy_at_head(ring) : NULL;
	if (!copy || index >= COPY_MAX_PARTS)
		return 0;
	__u64 length = (top & ~GUESSED) - start, room = settings.limit - copy->planned_size;
	if (length > room) {
		length = room;
		copy->flags |= COPY_CUT;
	}
	copy->planned_size += length;
	copy->parts[index] = (struct copy_part){start, 0, length | (top & GUESSED)};
	return 0;
}

// Copies the planned parts to `offset`, and gives where they end.
__noinline long copy_parts(long offset)
{
	struct copy_ring *ring = own_ring();
	struct stack_copy *copy = ring ? copy_at_head(ring) : NULL;
	__u64 page_count = 0;
	for (int i = 0; copy && i < COPY_MAX_PARTS; i++) {
		struct copy_part *part = &copy->parts[i];
		if (!part->length)
			continue;
		__u64 length = copy_part(part->abs_addr, part->abs_addr + part->length, offset, page_count);
		page_count +=
			(part->abs_addr % COPY_PAGE_SIZE + length + COPY_PAGE_SIZE - 1) / COPY_PAGE_SIZE * !!length;
		part->offset = offset;
		part->length = length;
		offset += length;
	}
	return offset;
}

// Fills in the copy at the head, and hands it to the reader.
__noinline int publish_copy(void)
{
	struct copy_ring *ring = own_ring();
	struct stack_copy *copy = ring ? copy_at_head(ring) : NULL;
	if (!copy)
		return 0;
	__u64 after_head = ring->head + sizeof *copy, tail = *(volatile __u32 *)&ring->tail;
	__u64 room = capture_room();
	long offset = find_room(after_head, tail, copy->planned_size + room + COPY_RESERVE);
	if (offset >= 0) {
		offset = (copy_parts(offset) + 7) & -8;
		__u64 length = capture(copy->thread_pointer, offset, room);
		copy->captured_offset = offset;
		copy->captured_length = length;
		offset = (offset + length + 63) & -64;
	} else {
		copy->flags |= COPY_NO_ROOM;
		copy->captured_length = 0;
		__builtin_memset(copy->parts, 0, sizeof copy->parts);
		offset = find_room(after_head, tail, sizeof *copy);
		if (offset < 0)
			return 0;
	}
	copy->next = offset;
	copy->end_ns = bpf_ktime_get_ns();
	__sync_lock_test_and_set(&ring->head, offset); // an exchange, for its barrier
	__sync_lock_test_and_set(&ring->is_copying, false);
	__u64 used = offset - tail + (offset < tail ? settings.ring_size : 0);
	bool is_filling = used + copy->planned_size > settings.ring_size / 5; // with one more like this
	if (!ring->has_rung && (is_filling || (ring->awaits_urgent && is_urgent()))) {
		ring->has_rung = true;
		bpf_ringbuf_output(&doorbell, &tail, sizeof tail, BPF_RB_FORCE_WAKEUP);
	}
	return 0;
}

static long search_blank_page(__u32 step, struct blank_search *search)
{
	__u64 word;
	if (search->at >= search->end || bpf_probe_read_user(&word, sizeof word, (const void *)search->at))
		return 1;
	search->at = word ? (search->at & -COPY_PAGE_SIZE) + BLANK_SEARCH_STEP : search->at + sizeof word;
	return !word && search->at % COPY_PAGE_SIZE == 0;
}

// A thread's stack may pass the limit by one huge frame, as Ruby's do up to 3.2. The unwinder steps over
// that, so the outermost frames are copied, and the innermost up to a page that is not in use.
__noinline int plan_both_ends(__u64 sp, __u64 top)
{
	struct copy_ring *ring = own_ring();
	struct stack_copy *copy = ring ? copy_at_head(ring) : NULL;
	struct blank_search search = {(sp & -COPY_PAGE_SIZE) + BLANK_SEARCH_STEP, sp + settings.limit};
	if (!copy)
		return 0;
	copy->flags |= COPY_CUT;
	bpf_loop(COPY_MAX_SIZE / BLANK_SEARCH_STEP * COPY_PAGE_SIZE / 8, search_blank_page, &search, 0);
	plan_part(1, (top - settings.limit / OUTERMOST_SHARE) & -8, top);
	return plan_part(0, (sp - RED_ZONE) & ~GUESSED, search.at | GUESSED);
}

__noinline int plan_own_stack(__u64 task, __u64 sp, __u64 goroutine)
{
	__u64 signal_base = kernel_word(task + settings.task_signal_stack);
	__u64 signal_size = kernel_word(task + settings.task_signal_stack_size);
	if (sp - signal_base >= signal_size) {
		__u64 top = find_top(sp, goroutine);
		if (top == (kernel_word(task + settings.task_thread_pointer) | GUESSED))
			return plan_both_ends(sp, top & ~GUESSED);
		return plan_part(0, (sp - RED_ZONE) & ~GUESSED, top);
	}
	plan_part(0, (sp - RED_ZONE) & ~GUESSED, (signal_base + signal_size) & ~GUESSED);
	sp = find_interrupted_sp(signal_base, signal_base + signal_size);
	return sp ? plan_part(1, (sp - RED_ZONE) & ~GUESSED, find_top(sp, 0)) : 0;
}

__noinline int plan_other_stacks(__u64 sp)
{
	__u32 tid = bpf_get_current_pid_tgid();
	const struct other_stacks *others = bpf_map_lookup_elem(&other_stacks, &tid);
	for (int i = 0; others && i < COPY_OTHER_STACKS; i++) {
		struct other_stack range = others->ranges[i];
		if (range.end && (sp < range.start || sp >= range.end))
			plan_part(COPY_OWN_PARTS + i, range.start, range.end);
	}
	return 0;
}

__noinline int copy_stack(__u32 flags)
{
	struct copy_ring *ring = own_ring();
	__u64 task = bpf_get_current_task();
	__u64 memory = kernel_word(task + settings.task_mm);
	if (!ring || !memory)
		return 0;
	__sync_lock_test_and_set(&ring->is_copying, true);
	struct stack_copy *copy = copy_at_head(ring);
	if (!copy)
		return 0;
	announce_new_code(memory);
	// These are the user's registers even when the sample falls in the kernel.
	__u64 registers = (__u64)bpf_task_pt_regs(bpf_get_current_task_btf());
	__u64 sp = kernel_word(registers + SP_WORD * 8);
	copy->start_ns = bpf_ktime_get_ns();
	copy->sp = sp;
	copy->pc = kernel_word(registers + PC_WORD * 8);
	copy->thread_pointer = kernel_word(task + settings.task_thread_pointer);
	copy->queued_ns = settings.task_queued_time ? kernel_word(task + settings.task_queued_time) : 0;
	copy->flags = flags;
	copy->planned_size = 0;
	__builtin_memset(copy->parts, 0, sizeof copy->parts);
	if (sp && main_stack_top(task)) {
		plan_own_stack(task, sp, kernel_word(registers + GOROUTINE_WORD * 8));
		plan_other_stacks(sp);
	} else {
		copy->flags |= COPY_NO_STACK;
	}
	return publish_copy();
}

// Perf keeps a sample for which these give 1.

SEC("perf_event")
int take_sample(void *context)
{
	if (!is_recorded(bpf_get_current_pid_tgid() >> 32))
		return 0;
	copy_stack(0);
	return 1;
}

// Runs just after follow_switch.
SEC("perf_event")
int take_summed_wait(void *context)
{
	__u64 ids = bpf_get_current_pid_tgid();
	__u32 tid = ids;
	struct wait_sums *sums = is_recorded(ids >> 32) ? bpf_map_lookup_elem(&waits, &tid) : NULL;
	if (!sums)
		return 0;
	sums->has_stack = true;
	copy_stack(sums->is_preempted ? COPY_PREEMPTED : 0);
	return 1;
}

#include "wakes.bpf.h"
