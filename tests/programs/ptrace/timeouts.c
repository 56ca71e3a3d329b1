// Usage: timeouts KIND. Waits for 200 ms in vain, while a signal that it ignores keeps coming from 100 ms on.
// Prints how the call ended and the milliseconds that it took.
#define _GNU_SOURCE
#include "ring.h"
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <time.h>

static struct timespec timeout = {0, 200000000};

static long wait_in(const char *kind)
{
	sigset_t none;
	sigemptyset(&none);
	int ends[2];
	if (!strcmp(kind, "epoll"))
		return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 200);
	if (!strcmp(kind, "signal"))
		return sigtimedwait(&none, NULL, &timeout);
	if (!strcmp(kind, "ring")) {
		struct io_uring_getevents_arg extras = {.ts = (unsigned long)&timeout};
		return syscall(SYS_io_uring_enter, ring_create().descriptor, 0, 1,
		               IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, &extras, sizeof extras);
	}
	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 200000}, sizeof(struct timeval));
	return recv(ends[0], &none, 1, 0);
}

int main(int argc, char **argv)
{
	timer_t timer;
	struct timespec start, end;
	if (argc != 2 ||
	    timer_create(CLOCK_MONOTONIC,
	                 &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGWINCH}, &timer))
		return 2;
	timer_settime(timer, 0, &(struct itimerspec){{0, 20000000}, {0, 100000000}}, NULL);
	clock_gettime(CLOCK_MONOTONIC, &start);
	long result = wait_in(argv[1]);
	int reason = result < 0 ? errno : 0;
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("%ld:%d %ld\n", result, reason,
	       (end.tv_sec - start.tv_sec) * 1000 + (end.tv_nsec - start.tv_nsec) / 1000000);
	return 0;
}
