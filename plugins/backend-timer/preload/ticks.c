#include "ticks.h"

#include "preload/machine.h"
#include <errno.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <time.h>

// The C libraries keep this signal for themselves, and do not let a program handle, block or wait for it.
// So SIGPROF and every other signal stay the program's. Their own handlers ignore one that a timer sent.
const int preload_signal = 33;

enum {
	HAS_RESTORER = 0x04000000,
	FIRST_DELAY_NS = 20000, // enough to leave this library; the kernel's next tick then takes a sample
};

typedef void handler_fn(int number, siginfo_t *info, void *context);

// These are as the kernel has them.
struct kernel_action {
	handler_fn *handler;
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};

struct kernel_event {
	void *value;
	int signal, kind, tid;
	int padding[11];
};

static handler_fn *_Atomic library_handler;
static THREAD_LOCAL struct seat *own_seat;
static THREAD_LOCAL bool has_cramped_stack;

#ifdef __x86_64__
// Debuggers and unwinders know a signal's frame by these very bytes.
void return_from_signal(void);
__asm__(".pushsection .text\nnop\n.hidden return_from_signal\n.type return_from_signal, @function\n"
        "return_from_signal: movq $15, %rax\nsyscall\n.popsection");
#define RESTORER HAS_RESTORER, return_from_signal
#else
#define RESTORER 0, NULL
#endif

// A signal that comes at the same moment, such as the program's own SIGPROF, is set up first. Ours then
// interrupts a handler that has not yet run, and so has used none of the time.
static const ucontext_t *skip_unstarted_handlers(const ucontext_t *context)
{
	for (;;) {
		struct handler_entry entry = handler_entry_of(context);
		struct kernel_action action = {0};
		if (!entry.signal || entry.signal >= _NSIG ||
		    SYSTEM_CALL(SYS_rt_sigaction, (long)entry.signal, 0, (long)&action, sizeof action.mask) < 0 ||
		    (uint64_t)action.handler != entry.handler)
			return context;
		context = pointer_to(entry.context);
	}
}

static void send_tick(const ucontext_t *context)
{
	// The time of a tick that is left out goes to the next.
	if (preload_channel->block_pool.in_use > CHANNEL_BLOCKS / 4 * 3)
		return;
	struct letter letter = {
		.message = {.type = MESSAGE_TICK, .cpu_ns = preload_clock_ns(CLOCK_THREAD_CPUTIME_ID)}};
	struct stack_head head = {0};
	take_interrupted_registers(&head, skip_unstarted_handlers(context));
	SYSTEM_CALL(SYS_prctl, PR_GET_NAME, (long)head.thread_name);
	preload_update_maps();
	letter_add_stack(&letter, &head);
	letter_send(&letter);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &library_handler) {
		if (library_handler)
			library_handler(number, info, context);
	} else if (preload_channel->is_closed) {
		ticks_stop(own_seat);
	} else if (!preload_is_confined) {
		send_tick(context);
	}
}

void ticks_listen(void)
{
	struct kernel_action action = {0};
	if (preload_is_confined ||
	    SYSTEM_CALL(SYS_rt_sigaction, preload_signal, 0, (long)&action, sizeof action.mask) < 0 ||
	    action.handler == on_signal)
		return;
	if (action.flags & SA_SIGINFO)
		library_handler = action.handler;
	// With all signals blocked, no handler of the program's can jump out of ours.
	action = (struct kernel_action){on_signal, SA_SIGINFO | SA_RESTART | SA_ONSTACK | RESTORER, UINT64_MAX};
	SYSTEM_CALL(SYS_rt_sigaction, preload_signal, (long)&action, 0, sizeof action.mask);
}

void ticks_start(struct seat *seat)
{
	own_seat = seat;
	if (preload_is_confined || has_cramped_stack)
		return;
	struct letter letter = {
		.message = {.type = MESSAGE_THREAD_START, .cpu_ns = preload_clock_ns(CLOCK_THREAD_CPUTIME_ID)}};
	struct kernel_event event = {&library_handler, preload_signal, SIGEV_THREAD_ID, (int)preload_tid()};
	int timer = 0;
	if (!letter_send(&letter) ||
	    SYSTEM_CALL(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, (long)&event, (long)&timer) < 0)
		return;
	seat->timer_plus_one = timer + 1;
	uint64_t interval_ns = preload_channel->interval, ours = UINT64_C(1) << (preload_signal - 1);
	struct itimerspec times = {{(time_t)(interval_ns / NS_PER_SECOND), (long)(interval_ns % NS_PER_SECOND)},
	                           {0, FIRST_DELAY_NS}};
	SYSTEM_CALL(SYS_rt_sigprocmask, SIG_UNBLOCK, (long)&ours, 0, sizeof ours);
	SYSTEM_CALL(SYS_timer_settime, timer, 0, (long)&times);
}

void ticks_stop(struct seat *seat)
{
	int timer_plus_one = seat && seat->timer_plus_one ? atomic_exchange(&seat->timer_plus_one, 0) : 0;
	if (timer_plus_one)
		SYSTEM_CALL(SYS_timer_delete, timer_plus_one - 1);
}

// What the kernel's frame and our handler take of a signal stack.
static size_t needed_stack_size(void)
{
	enum {
		FRAME_SIZE_KEY = 51, // AT_MINSIGSTKSZ, which older kernels and headers lack
		USUAL_FRAME_SIZE = 3700,
		TILES_SIZE = 8192, // AMX's registers are counted, but saved only for a program that asks for them
		HANDLER_SIZE = 2048,
	};
	int saved_errno = errno;
	size_t frame_size = getauxval(FRAME_SIZE_KEY);
	errno = saved_errno;
#ifdef __x86_64__
	frame_size -= frame_size > TILES_SIZE ? TILES_SIZE : 0;
#endif
	return (frame_size ? frame_size : USUAL_FRAME_SIZE) + HANDLER_SIZE;
}

// A program that gets no signal lives with a signal stack that is too small for one. Ours would kill it.
EXPORTED int sigaltstack(const stack_t *stack, stack_t *old)
{
	static void *_Atomic cache;
	__typeof__(sigaltstack) *next = preload_next(&cache, "sigaltstack");
	if (stack && !(stack->ss_flags & SS_DISABLE) && stack->ss_size < needed_stack_size() &&
	    preload_is_own_process()) {
		has_cramped_stack = true;
		ticks_stop(own_seat);
	}
	return next(stack, old);
}
