// A tenth of a second in which a good part of the samples fall in PLT stubs and the vDSO.
#include "burn.h"
#include <string.h>

static const char *volatile text = "";

NOINLINE void through_stubs(void)
{
	struct timespec now;
	for (double end = thread_cpu_ms() + 100; thread_cpu_ms() < end;)
		for (int i = 0; i < 20000; i++)
			if (strlen(text) || i % 16 == 0)
				clock_gettime(CLOCK_MONOTONIC, &now);
}

int main(void)
{
	through_stubs();
	return 0;
}
