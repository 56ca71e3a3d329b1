// Copies the calling thread's stack without ever faulting, wherever that stack is.
#include "machine.h"
#include "preload.h"
#include <errno.h>
#include <signal.h>
#include <sys/uio.h>

enum {
	PAGE = 4096,
	LARGEST_STACK = 256 << 20,
	FIRST_STACK_GAP = 256 * PAGE, // the kernel maps nothing this close below
	// How much is taken of a stack whose end is unknown, such as a coroutine's.
	UNKNOWN_STACK_SIZE = 64 << 10,
};

// The thread's own stack. Nothing at or below `floor` is part of it.
static THREAD_LOCAL struct {
	uint64_t floor, top;
	// Only the first thread's stack is sure to have no neighbour, and so to stay readable from here up.
	uint64_t low;
	bool is_first;
} own;

void preload_set_stack_top(const void *top, bool is_first_thread)
{
	own.low = own.top = (uint64_t)top;
	own.is_first = is_first_thread;
}

// The kernel reads the new mask before it finds that there is no such operation. Unlike
// process_vm_readv, no container forbids this call, nor any filter that allows threads.
static bool is_readable(uint64_t abs_addr)
{
	return abs_addr >= PAGE && !(preload_is_confined && own.is_first) &&
	       SYSTEM_CALL(SYS_rt_sigprocmask, -1, (long)(abs_addr & ~UINT64_C(7)), 0, 8) == -EINVAL;
}

static uint64_t next_page(uint64_t abs_addr)
{
	return (abs_addr | (PAGE - 1)) + 1;
}

// A stack has a gap or a guard below it. So if all is readable from here to our top, this is our stack.
static bool is_on_own_stack(uint64_t start)
{
	// The C libraries keep a thread's variables just above its stack.
	if (!own.top)
		preload_set_stack_top(pointer_to(MIN(thread_pointer(), (uint64_t)&own)), false);
	if (start >= own.top || start <= own.floor || own.top - start > LARGEST_STACK)
		return false;
	uint64_t certain = own.low - (own.is_first && preload_is_confined ? FIRST_STACK_GAP : 0);
	for (uint64_t at = start; at < certain; at = next_page(at)) {
		if (!is_readable(at)) {
			own.floor = at;
			return false;
		}
	}
	own.low = own.is_first ? MIN(own.low, start) : own.low;
	return true;
}

size_t preload_read(void *bytes, uint64_t abs_addr, size_t size)
{
	static _Atomic bool is_forbidden;
	if (!is_forbidden && !preload_is_confined) {
		struct iovec to = {bytes, size}, from = {pointer_to(abs_addr), size};
		long count = SYSTEM_CALL(SYS_process_vm_readv, preload_tid(), (long)&to, 1, (long)&from, 1);
		if (count >= 0 || count == -EFAULT)
			return (size_t)MAX(count, 0);
		is_forbidden = true;
	}
	// Second best, as another thread could unmap a page between the test and the copy.
	size_t done = 0;
	while (done < size && is_readable(abs_addr + done)) {
		size_t part = MIN(size - done, next_page(abs_addr + done) - (abs_addr + done));
		copy_memory((uint8_t *)bytes + done, pointer_to(abs_addr + done), part);
		done += part;
	}
	return done;
}

static void add_known_piece(struct letter *letter, uint64_t start, uint64_t end)
{
	struct stack_piece piece = {start, (uint32_t)MIN(end - start, preload_channel->stack_limit), true};
	letter_add(letter, &piece, sizeof piece);
	letter_add(letter, pointer_to(start), piece.size);
}

static void add_unknown_piece(struct letter *letter, uint64_t start)
{
	uint64_t end = next_page(start), limit = MIN(UNKNOWN_STACK_SIZE, preload_channel->stack_limit);
	while (end - start < limit && is_readable(end))
		end += PAGE;
	struct stack_piece piece = {start, (uint32_t)(end - start), true};
	letter_add(letter, &piece, sizeof piece);
	size_t size;
	for (uint8_t *room; start < end && (room = letter_room(letter, &size)); start += size) {
		size = MIN(size, end - start);
		letter->lacks_room = preload_read(room, start, size) != size;
		letter_advance(letter, size);
	}
}

// The kernel left the interrupted registers near the top, in a context that also describes this stack.
static uint64_t find_interrupted_sp(const stack_t *alternate, uint64_t sp)
{
	uint64_t top = (uint64_t)alternate->ss_sp + alternate->ss_size;
	for (uint64_t at = (top - offsetof(ucontext_t, uc_mcontext) - 512) & ~UINT64_C(7); at > sp; at -= 8) {
		const ucontext_t *context = pointer_to(at);
		if (context->uc_stack.ss_sp == alternate->ss_sp && context->uc_stack.ss_size == alternate->ss_size)
			return interrupted_stack_pointer(context);
	}
	return 0;
}

// Returns the stack pointer that the signal interrupted, or 0 if that is unknown; `sp` when it is elsewhere.
static uint64_t add_signal_stack(struct letter *letter, uint64_t sp)
{
	stack_t alternate = {0};
	if (preload_is_confined || SYSTEM_CALL(SYS_sigaltstack, 0, (long)&alternate) < 0 ||
	    sp - (uint64_t)alternate.ss_sp >= alternate.ss_size)
		return sp;
	add_known_piece(letter, MAX(sp - RED_ZONE_SIZE, (uint64_t)alternate.ss_sp),
	                (uint64_t)alternate.ss_sp + alternate.ss_size);
	return find_interrupted_sp(&alternate, sp);
}

// Interrupted code may keep data just below its stack pointer.
static bool add_own_stack(struct letter *letter, uint64_t sp)
{
	bool is_own = is_on_own_stack(sp - RED_ZONE_SIZE);
	if (is_own)
		add_known_piece(letter, sp - RED_ZONE_SIZE, own.top);
	return is_own;
}

static void add_stacks(struct letter *letter, uint64_t sp)
{
	if (add_own_stack(letter, sp))
		return;
	uint64_t outer_sp = add_signal_stack(letter, sp);
	if (!outer_sp || (outer_sp != sp && add_own_stack(letter, outer_sp)))
		return;
	uint64_t start = outer_sp - RED_ZONE_SIZE;
	if (is_readable(start) || is_readable(start = outer_sp))
		add_unknown_piece(letter, start);
}

static int read_whole(void *bytes, uint32_t size, uint64_t abs_addr)
{
	return preload_read(bytes, abs_addr, size) == size;
}

// An interpreter's frames, which will have changed by the time that profcore could look.
static __attribute__((noinline)) void add_captured(struct letter *letter, const struct mailbox *mailbox)
{
	enum {
		SLOT = PC_PIECE_SIZE(PC_CAPTURE_MAX_PIECE)
	};
	uint64_t output[3 * SLOT / 8];
	uint32_t version = mailbox->plan_version;
	pc_capture_run run = {{thread_pointer()}};
	for (uint64_t i = 0, slot = 0;
	     i < PC_CAPTURE_MAX_RUN && mailbox->plan_sender == preload_sender() &&
	     mailbox->plan_version == version && !letter->lacks_room &&
	     pc_capture_advance(&mailbox->plan, &run, (uint8_t *)output, sizeof output, read_whole);
	     i++) {
		if (run.used == slot)
			continue;
		uint64_t header = output[slot / 8];
		struct stack_piece piece = {PC_PIECE_ADDRESS(header), (uint32_t)PC_PIECE_LENGTH(header), false};
		letter_add(letter, &piece, sizeof piece);
		letter_add(letter, &output[slot / 8 + 1], piece.size);
		// Two slots take turns, since a plan looks back only at its last copy.
		run.used = slot = SLOT - slot;
	}
}

void letter_add_stack(struct letter *letter, struct stack_head *head)
{
	head->thread_pointer = thread_pointer();
	letter_add(letter, head, sizeof *head);
	add_stacks(letter, head->registers[STACK_POINTER]);
	const struct mailbox *mailbox = mailbox_of(preload_channel, preload_sender());
	if (mailbox->plan_sender == preload_sender())
		add_captured(letter, mailbox);
}
