// Linked into a program built with -finstrument-functions and -rdynamic, it prints "NAME MILLISECONDS" for
// each call of a function named wait_*: how long the wait really took, however busy the machine.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define UNTIMED __attribute__((no_instrument_function))

static _Thread_local double entered_ms;

UNTIMED static double now_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

UNTIMED void __cyg_profile_func_enter(void *function, void *caller)
{
	entered_ms = now_ms();
}

UNTIMED void __cyg_profile_func_exit(void *function, void *caller)
{
	double length_ms = now_ms() - entered_ms;
	Dl_info found;
	if (length_ms > 1 && dladdr(function, &found) && found.dli_sname &&
	    strncmp(found.dli_sname, "wait_", 5) == 0)
		printf("%s %.3f\n", found.dli_sname, length_ms);
}
