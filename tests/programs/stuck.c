/* Usage: stuck MODE. Prints "ready" once its threads are about to block for good, or to spin. */
#define _GNU_SOURCE
#include "burn.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold;
static int channel[2];

static NOINLINE void take_both(pthread_mutex_t *first, pthread_mutex_t *second)
{
	pthread_mutex_lock(first);
	pthread_barrier_wait(&both_hold);
	pthread_mutex_lock(second);
	KEEP_FRAME();
}

static void *transfer(void *unused)
{
	take_both(&accounts, &ledger);
	return unused;
}

static void *audit(void *unused)
{
	take_both(&ledger, &accounts);
	return unused;
}

static void *take_ledger(void *unused)
{
	pthread_mutex_lock(&ledger);
	KEEP_FRAME();
	return unused;
}

static void *take_ledger_in_time(void *unused)
{
	pthread_mutex_timedlock(&ledger, &(struct timespec){time(NULL) + 3600, 0});
	KEEP_FRAME();
	return unused;
}

static void *spin(void *unused)
{
	for (;;)
		KEEP_FRAME();
	return unused;
}

// These two end the program if their call returns.
static void *await_event(void *unused)
{
	epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1);
	_exit(1);
}

static void *fill_pipe(void *unused)
{
	static char bytes[1 << 20];
	_exit(pipe(channel) || write(channel[1], bytes, sizeof bytes) ? 2 : 3);
}

static pthread_t start(const char *name, void *(*run)(void *))
{
	pthread_t thread;
	pthread_create(&thread, NULL, run, NULL);
	pthread_setname_np(thread, name);
	return thread;
}

int main(int argc, char **argv)
{
	pthread_barrier_init(&both_hold, NULL, 2);
	pthread_t awaited = 0;
	if (!strcmp(argv[1], "deadlock")) {
		start("transfer", transfer);
		start("audit", audit);
	} else if (!strcmp(argv[1], "abandoned")) {
		pthread_join(start("leaver", take_ledger), NULL);
		start("taker", take_ledger);
	} else if (!strcmp(argv[1], "calls")) {
		start("\033[2Jspinner", spin);
		start("poller", await_event);
		start("writer", fill_pipe);
	} else {
		pthread_mutex_lock(&ledger);
		pthread_t taker = start("taker", strcmp(argv[1], "timed") ? take_ledger : take_ledger_in_time);
		awaited = strcmp(argv[1], "held") ? taker : 0;
	}
	puts("ready");
	fflush(stdout);
	return awaited ? pthread_join(awaited, NULL) : pause();
}
