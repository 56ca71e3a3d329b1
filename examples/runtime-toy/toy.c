// Stands for an interpreter whose script calls greet() from script().
#include "toy.h"

struct toy_frame *volatile toy_current;

__attribute__((noinline)) void toy_run(void)
{
	static struct toy_frame script = {0, "script"}, greet = {&script, "greet"};
	toy_current = &greet;
	for (volatile long i = 0; i < 300000000; i++)
		continue;
	toy_current = 0;
}

int main(void)
{
	toy_run();
	return 0;
}
