// Works in each place that a C library calls from: constructors, main, threads, handlers and exit.
#include "burn.h"
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <threads.h>

static void *in_pthread(void *unused)
{
	burn(40);
	return unused;
}

static int in_c11_thread(void *unused)
{
	burn(40);
	return unused != NULL;
}

static void in_handler(int number)
{
	burn(40 + 0 * number);
}

__attribute__((constructor)) static void before_and_after(void)
{
	burn(40);
}

int main(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, in_pthread, NULL);
	pthread_join(thread, NULL);
	thrd_t other;
	thrd_create(&other, in_c11_thread, NULL);
	thrd_join(other, NULL);
	signal(SIGUSR1, in_handler);
	raise(SIGUSR1);
	atexit(before_and_after);
	burn(40);
	return 0;
}
