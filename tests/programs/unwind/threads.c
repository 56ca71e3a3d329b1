// Work on stacks that are not the main one: a thread's, a signal stack, and a makecontext coroutine's.
#include "burn.h"
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <ucontext.h>

enum {
	STACK_SIZE = 65536
};

NOINLINE static void *in_thread(void *unused)
{
	burn(80);
	return NULL;
}

NOINLINE static void in_coroutine(void)
{
	burn(80);
}

NOINLINE static void on_signal_stack(int signal_number)
{
	burn(80);
}

int main(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);

	ucontext_t back, coroutine;
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){.ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE};
	coroutine.uc_link = &back;
	makecontext(&coroutine, in_coroutine, 0);
	swapcontext(&back, &coroutine);

	sigaltstack(&(stack_t){.ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE}, NULL);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal_stack, .sa_flags = SA_ONSTACK}, NULL);
	raise(SIGUSR1);
	return 0;
}
