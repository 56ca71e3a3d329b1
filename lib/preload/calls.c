// The system calls that the program makes by number, and that we have to know of.
#include "machine.h"
#include "preload.h"
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
	IO_URING_ENTER = 426, // on every CPU; older headers lack it
	SET_MODE_STRICT = 0,
	SET_MODE_FILTER = 1,
	PRCTL_STRICT_MODE = 1,
};

_Atomic bool preload_is_confined;

// A filter is written for the calls that the program itself makes, and its children inherit it.
static void confine(void)
{
	if (!preload_is_confined)
		preload_before_confinement();
	preload_hide_channel();
	preload_is_confined = true;
}

// A call without a filter only asks what the kernel can do.
static bool installs_filter(long number, const long arguments[6])
{
	if (number == SYS_prctl && (int)arguments[0] == PR_SET_SECCOMP)
		return (int)arguments[1] == PRCTL_STRICT_MODE || arguments[2];
	if (number != SYS_seccomp)
		return false;
	return (int)arguments[0] == SET_MODE_STRICT ? !(int)arguments[1]
	                                            : (int)arguments[0] == SET_MODE_FILTER && arguments[2];
}

static long call_next(long number, const long arguments[6])
{
	static void *_Atomic cache;
	long (*next)(long, ...) = preload_next(&cache, "syscall");
	return next(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
}

// Unlike other waits, io_uring's acts on a CPU timer that has just run out, and would then return early.
static long call_undisturbed(long number, const long arguments[6])
{
	uint64_t ours = UINT64_C(1) << (preload_signal - 1);
	SYSTEM_CALL(SYS_rt_sigprocmask, SIG_BLOCK, (long)&ours, 0, sizeof ours);
	long result = call_next(number, arguments);
	SYSTEM_CALL(SYS_rt_sigprocmask, SIG_UNBLOCK, (long)&ours, 0, sizeof ours);
	return result;
}

// On both CPUs, further arguments come where a function with fixed ones has them.
EXPORTED long hook_syscall(long number, long a, long b, long c, long d, long e, long f) __asm__("syscall");
long hook_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	const long arguments[6] = {a, b, c, d, e, f};
	if (installs_filter(number, arguments))
		confine();
	if (number == IO_URING_ENTER && (int)c && preload_signal && preload_channel && !preload_is_confined)
		return call_undisturbed(number, arguments);
	return call_next(number, arguments);
}

EXPORTED int hook_prctl(int option, long a, long b, long c, long d) __asm__("prctl");
int hook_prctl(int option, long a, long b, long c, long d)
{
	return (int)hook_syscall(SYS_prctl, option, a, b, c, d, 0);
}

// Now, since looking it up takes the loader's lock.
__attribute__((constructor(101))) static void find_next_call(void)
{
	call_next(SYS_getpid, (const long[6]){0});
}
