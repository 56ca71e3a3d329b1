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
	MAX_HOLE_PAGES = 512,
	// Kept free of stacks, so that a full ring can still say which samples it had no room for.
	RESERVE = 64 << 10,
};

const volatile struct copy_settings settings;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
} rings SEC(".maps");

// Holds no data: it wakes the reader when a ring fills.
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} doorbell SEC(".maps");

struct extent {
	__u64 start, end;
	bool is_guess; // so the first page that cannot be read ends it
};

struct copying {
	__u8 *bytes; // of the ring
	struct stack_copy *copy;
	struct extent rest;
	__u32 offset, page, hole_length;
};

struct frame_search {
	__u64 base, at, interrupted_sp;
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

static __always_inline bool is_just_above(__u64 top, __u64 sp)
{
	return top - sp < MAX_STACK_SIZE;
}

// The main stack ends where the kernel put the arguments, a goroutine's where its g says, and a
// thread's at the control block that the C library puts on top. Anything else is a coroutine's.
static __always_inline struct extent find_extent(__u64 task, __u64 sp, __u64 goroutine)
{
	struct extent extent = {sp - RED_ZONE};
	extent.end = kernel_word(kernel_word(task + settings.task_mm) + settings.mm_start_stack) + 64;
	if (is_just_above(extent.end, sp))
		return extent;
	__u64 bounds[2] = {0};
	// In other languages the register holds anything, and a read that faults is slow.
	if (goroutine >= 1 << 20 && goroutine % 8 == 0 && goroutine >> 47 == 0)
		bpf_probe_read_user(bounds, sizeof bounds, (const void *)goroutine);
	__u64 size = bounds[1] - bounds[0];
	extent.end = bounds[1];
	if (sp - bounds[0] < size && size <= 1 << 30 && (size & (size - 1)) == 0 && bounds[0] % 2048 == 0)
		return extent;
	extent.end = kernel_word(task + settings.task_thread_pointer);
	if (is_just_above(extent.end, sp))
		return extent;
	extent.end = sp + UNKNOWN_STACK_COPY;
	extent.is_guess = true;
	return extent;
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

static __always_inline void find_extents(__u64 task, __u64 sp, __u64 goroutine, struct extent extents[2])
{
	__u64 base = kernel_word(task + settings.task_signal_stack);
	__u64 size = kernel_word(task + settings.task_signal_stack_size);
	if (sp - base >= size) {
		extents[0] = find_extent(task, sp, goroutine);
		return;
	}
	extents[0] = (struct extent){sp - RED_ZONE, base + size};
	struct frame_search search = {base, (base + size) & -SIGNAL_FRAME_ALIGNMENT};
	bpf_loop(MAX_SIGNAL_FRAME_SIZE / SIGNAL_FRAME_ALIGNMENT, search_signal_frame, &search, 0);
	if (search.interrupted_sp)
		extents[1] = find_extent(task, search.interrupted_sp, 0);
}

// A page that was never touched, or is swapped out, cannot be read from here.
static __always_inline void mark_hole(struct copying *copying)
{
	struct stack_copy *copy = copying->copy;
	if (!(copy->flags & COPY_HAS_HOLES))
		__builtin_memset(copy->holes, 0, sizeof copy->holes);
	copy->flags |= COPY_HAS_HOLES;
	__u64 word = copying->page / 64;
	barrier_var(word);
	if (word < COPY_HOLE_WORDS)
		copy->holes[word] |= 1ULL << copying->page % 64;
}

static long copy_page(__u32 step, struct copying *copying)
{
	struct extent *rest = &copying->rest;
	__u64 length = COPY_PAGE_SIZE - rest->start % COPY_PAGE_SIZE, offset = copying->offset;
	if (length > rest->end - rest->start)
		length = rest->end - rest->start;
	barrier_var(length);
	barrier_var(offset);
	if (length == 0 || length > COPY_PAGE_SIZE || offset > settings.ring_size - COPY_PAGE_SIZE)
		return 1;
	if (bpf_probe_read_user(copying->bytes + offset, length, (const void *)rest->start) == 0) {
		copying->hole_length = 0;
	} else {
		// The first page may hold only the red zone.
		if ((rest->is_guess && step > 0) || ++copying->hole_length > MAX_HOLE_PAGES)
			return 1;
		mark_hole(copying);
	}
	rest->start += length;
	copying->offset += length;
	copying->page++;
	return 0;
}

static __always_inline void copy_extent(struct copying *copying, const struct extent *extent,
                                        struct copy_part *part)
{
	part->abs_addr = extent->start;
	part->offset = copying->offset;
	copying->rest = *extent;
	bpf_loop(COPY_MAX_SIZE / COPY_PAGE_SIZE + 1, copy_page, copying, 0);
	part->length = copying->offset - part->offset;
}

// Where `size` bytes fit, or -1.
static __always_inline long find_room(__u32 after_head, __u32 tail, __u32 size)
{
	if (after_head + size < (after_head <= tail ? tail : settings.ring_size))
		return after_head;
	return after_head > tail && size < tail ? 0 : -1;
}

static __always_inline __u32 cut_to(struct extent *extent, __u32 limit, struct stack_copy *copy)
{
	if (extent->end - extent->start > limit) {
		extent->end = extent->start + limit;
		copy->flags |= COPY_CUT;
	}
	return extent->end - extent->start;
}

SEC("perf_event")
int copy_live_stack(void *context)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct copy_ring *ring = bpf_map_lookup_elem(&rings, &cpu);
	__u64 task = bpf_get_current_task();
	if (!ring || !kernel_word(task + settings.task_mm))
		return 1;
	__u64 head = ring->head, tail = *(volatile __u32 *)&ring->tail;
	barrier_var(head);
	if (head > settings.ring_size - sizeof(struct stack_copy))
		return 1;
	// These are the user's registers even when the sample falls in the kernel.
	__u64 registers = (__u64)bpf_task_pt_regs(bpf_get_current_task_btf());
	struct copying copying = {(__u8 *)(ring + 1)};
	struct stack_copy *copy = copying.copy = (struct stack_copy *)(copying.bytes + head);
	copy->start_ns = bpf_ktime_get_ns();
	copy->sp = kernel_word(registers + SP_WORD * 8);
	copy->pc = kernel_word(registers + PC_WORD * 8);
	copy->flags = 0;
	__builtin_memset(copy->parts, 0, sizeof copy->parts);

	struct extent extents[COPY_MAX_PARTS] = {0};
	find_extents(task, copy->sp, kernel_word(registers + GOROUTINE_WORD * 8), extents);
	__u32 size = cut_to(&extents[0], settings.limit, copy);
	size += cut_to(&extents[1], settings.limit - size, copy);
	long offset = find_room(head + sizeof *copy, tail, size + RESERVE);
	if (offset >= 0) {
		copying.offset = offset;
		copy_extent(&copying, &extents[0], &copy->parts[0]);
		copy_extent(&copying, &extents[1], &copy->parts[1]);
		offset = (copying.offset + 63) & -64;
	} else {
		copy->flags |= COPY_NO_ROOM;
		offset = find_room(head + sizeof *copy, tail, sizeof *copy);
		if (offset < 0)
			return 1;
	}
	copy->next = offset;
	copy->end_ns = bpf_ktime_get_ns();
	__sync_lock_test_and_set(&ring->head, offset); // an exchange, for its barrier

	__u32 used = offset - tail + (offset < tail ? settings.ring_size : 0);
	if (used > settings.ring_size / 8)
		bpf_ringbuf_output(&doorbell, &cpu, sizeof cpu, BPF_RB_FORCE_WAKEUP);
	return 1;
}
