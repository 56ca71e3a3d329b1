/* Frames that trip unwinders. Each takes about a quarter of the CPU time, all under main:
 * in_handler (a signal frame), in_vdso, in_callback (called back from libc), in_alloca. */
#include "burn.h"
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>

NOINLINE void in_handler(int signal_number)
{
	(void)signal_number;
	burn(300);
}
NOINLINE void raise_signal(void)
{
	signal(SIGUSR1, in_handler);
	raise(SIGUSR1);
	KEEP_FRAME();
}

NOINLINE void in_vdso(void)
{
	struct timespec now;
	for (double end = thread_cpu_ms() + 300; thread_cpu_ms() < end;)
		for (int i = 0; i < 5000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
}

NOINLINE int in_callback(const void *a, const void *b)
{
	burn(300);
	return a < b;
}
NOINLINE void sort_pair(void)
{
	int pair[2] = {0};
	qsort(pair, 2, sizeof *pair, in_callback);
	KEEP_FRAME();
}

NOINLINE void in_alloca(int size)
{
	volatile char *block = alloca(size);
	block[0] = 1;
	burn(300);
}

int main(int argc, char **argv)
{
	(void)argv;
	raise_signal();
	in_vdso();
	sort_pair();
	in_alloca(argc * 3000);
	return 0;
}
