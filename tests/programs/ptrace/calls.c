// Usage: calls MODE. Spends half a second of CPU time in system calls that a stop would disturb, and
// prints how many it made and how many were disturbed.
#define _GNU_SOURCE
#include "burn.h"
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
	BLOCK = 1 << 20,
	PERIOD = 251
};
static unsigned char block[BLOCK];
static int ends[2], replies[2];
static long made, disturbed, garbled;
static volatile sig_atomic_t alarms;

static void *echo(void *unused)
{
	for (char byte; read(replies[0], &byte, 1) == 1 && write(ends[1], &byte, 1) == 1;)
		continue;
	return unused;
}

static void poll_once(void)
{
	static int poller;
	struct epoll_event event = {.events = EPOLLIN};
	if (!poller)
		epoll_ctl(poller = epoll_create1(0), EPOLL_CTL_ADD, ends[0], &event);
	char byte = 0;
	disturbed += write(replies[1], &byte, 1) != 1 || epoll_wait(poller, &event, 1, -1) != 1;
	disturbed += read(ends[0], &byte, 1) != 1;
}

static void *check_stream(void *unused)
{
	static unsigned char bytes[1 << 16];
	size_t offset = 0;
	for (ssize_t count; (count = read(ends[0], bytes, sizeof bytes)) > 0; offset += (size_t)count)
		garbled += bytes[0] != offset % BLOCK % PERIOD;
	garbled += offset != (size_t)made * BLOCK;
	return unused;
}

static void send_once(void)
{
	struct iovec parts[] = {
		{block, 1000}, {block + 1000, BLOCK / 2}, {block + 1000 + BLOCK / 2, BLOCK / 2 - 1000}};
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = 3};
	disturbed += BLOCK != (made % 3 == 0   ? write(ends[1], block, BLOCK)
	                       : made % 3 == 1 ? writev(ends[1], parts, 3)
	                                       : sendmsg(ends[1], &message, 0));
}

static void read_zeros(void)
{
	static int zeros;
	zeros = zeros ? zeros : open("/dev/zero", O_RDONLY);
	disturbed += read(zeros, block, BLOCK) != BLOCK;
}

static void *feed_stream(void *unused)
{
	while (send(ends[0], block, BLOCK, MSG_NOSIGNAL) > 0)
		continue;
	return unused;
}

static void receive_block(void)
{
	static unsigned char bytes[BLOCK];
	disturbed += recv(ends[1], bytes, BLOCK, MSG_WAITALL) != BLOCK || memcmp(bytes, block, BLOCK) != 0;
}

// Here a short count is right, and the next message must not be added to it.
static void receive_messages(void)
{
	static int pair[2];
	char bytes[2];
	if (!pair[0])
		socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, pair);
	for (int i = 0; i < 4; i++)
		disturbed += send(pair[0], block, 1, 0) != 1;
	for (int i = 0; i < 4; i++)
		disturbed += recv(pair[1], bytes, sizeof bytes, MSG_WAITALL) != 1;
}

static void count_alarm(int signal_number)
{
	alarms++;
}

// Here EINTR is right, and must not be hidden.
static void await_alarm(void)
{
	static int poller;
	struct epoll_event event;
	if (!poller) {
		poller = epoll_create1(0);
		sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_alarm}, NULL);
		setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
	}
	burn(0.5);
	int before = alarms;
	disturbed += epoll_wait(poller, &event, 1, -1) != -1 || errno != EINTR || alarms == before;
}

int main(int argc, char **argv)
{
	if (argc != 2 || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) || pipe(replies))
		return 2;
	for (size_t i = 0; i < BLOCK; i++)
		block[i] = i % PERIOD;
	void (*step)(void) = !strcmp(argv[1], "epoll")      ? poll_once
	                     : !strcmp(argv[1], "send")     ? send_once
	                     : !strcmp(argv[1], "zeros")    ? read_zeros
	                     : !strcmp(argv[1], "stream")   ? receive_block
	                     : !strcmp(argv[1], "messages") ? receive_messages
	                                                    : await_alarm;
	// Were the other thread to take an alarm, this one could be woken before the handler has run.
	sigset_t alarm_only;
	sigemptyset(&alarm_only);
	sigaddset(&alarm_only, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &alarm_only, NULL);
	pthread_t other;
	pthread_create(&other, NULL,
	               step == send_once       ? check_stream
	               : step == receive_block ? feed_stream
	                                       : echo,
	               NULL);
	pthread_sigmask(SIG_UNBLOCK, &alarm_only, NULL);
	for (; thread_cpu_ms() < 500; made++)
		step();
	close(replies[1]);
	close(ends[1]);
	pthread_join(other, NULL);
	printf("%ld %ld\n", made, disturbed + garbled);
	return 0;
}
