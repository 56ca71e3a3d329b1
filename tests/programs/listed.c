// A program whose source and assembly the tests look for.
#include "burn.h"

static NOINLINE unsigned churn(unsigned state)
{
	for (int i = 0; i < 2000000; i++)
		__asm__ volatile("" : "+r"(state) : "r"(state * 1664525U)); // the hot line
	return state;
}

static NOINLINE unsigned drive(void)
{
	unsigned state = 1;
	for (double end = thread_cpu_ms() + 150; thread_cpu_ms() < end;)
		state = churn(state); // the call
	return state;
}

// Debug information can name any file.
#ifdef NAMED_FILE
#line 1 NAMED_FILE
#endif
int main(void)
{
	return drive() == 0;
}
