/* A seccomp filter that kills the process for any call that it does not itself make. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* Spelled out, since musl-gcc has no kernel headers. */
struct filter_step {
	uint16_t code;
	uint8_t if_true, if_false;
	uint32_t operand;
};
#define ALLOW(number) \
	{0x15, 0, 1, number}, \
	{ \
		0x06, 0, 0, 0x7fff0000 \
	}

static void allow_only_memory_calls(void)
{
	static struct filter_step steps[] = {
		{0x20, 0, 0, 0},          ALLOW(SYS_mmap),       ALLOW(SYS_brk),          ALLOW(SYS_getrandom),
		ALLOW(SYS_clock_gettime), ALLOW(SYS_exit_group), {0x06, 0, 0, 0x80000000}};
	struct {
		unsigned short count;
		struct filter_step *steps;
	} filter = {sizeof steps / sizeof *steps, steps};
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, 2, &filter, 0, 0))
		exit(8);
}
