// Usage: two_loops STEADY_MS VARIED_MS. Each function spends that much CPU time, whatever the load.
#include "burn.h"
#include <stdlib.h>

static NOINLINE void steady(double ms)
{
	for (double end = thread_cpu_ms() + ms; thread_cpu_ms() < end;)
		for (volatile int i = 0; i < 200000; i++)
			continue;
}

static NOINLINE void varied(double ms)
{
	for (double end = thread_cpu_ms() + ms; thread_cpu_ms() < end;)
		for (volatile int i = 0; i < 300000; i++)
			continue;
}

int main(int argc, char **argv)
{
	for (int round = 0; argc == 3 && round < 4; round++) {
		steady(strtod(argv[1], NULL) / 4);
		varied(strtod(argv[2], NULL) / 4);
	}
	return 0;
}
