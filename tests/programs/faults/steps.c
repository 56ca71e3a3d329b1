// For each line of input, "a" or "b", works for 100 ms in step_a or step_b and then answers.
#include "burn.h"
#include <stdio.h>

NOINLINE void step_a(void)
{
	burn(100);
}

NOINLINE void step_b(void)
{
	burn(100.1);
}

int main(void)
{
	for (char line[8]; puts("ready") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof line, stdin);)
		(line[0] == 'a' ? step_a : step_b)();
	return 0;
}
