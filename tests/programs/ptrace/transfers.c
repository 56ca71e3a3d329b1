// Makes each kind of call that can move only part of its bytes, again and again, and prints those that did.
#define _GNU_SOURCE
#include "burn.h"
#include "ring.h"
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum {
	SIZE = 1 << 20,
	BATCH = 64
};
static char block[SIZE], other[SIZE];
static struct iovec parts[] = {{block, 1000}, {block + 1000, SIZE - 1000}};

#define REPEAT(condition) \
	for (double end_ms = thread_cpu_ms() + 20; thread_cpu_ms() < end_ms;) \
		if (!(condition) && puts(#condition)) \
	break

static void *drain(void *descriptor)
{
	static __thread char bytes[1 << 16];
	while (read(*(int *)descriptor, bytes, sizeof bytes) > 0)
		continue;
	return NULL;
}

static void *feed(void *descriptor)
{
	while (write(*(int *)descriptor, other, SIZE) > 0)
		continue;
	return NULL;
}

static void *feed_messages(void *descriptor)
{
	while (write(*(int *)descriptor, other, 1) > 0)
		continue;
	return NULL;
}

// One end of a new pair of sockets, whose other end a thread serves.
static int served_by(void *(*serve)(void *), int type)
{
	int *ends = malloc(2 * sizeof *ends);
	pthread_t thread;
	if (socketpair(AF_UNIX, type, 0, ends) || pthread_create(&thread, NULL, serve, ends))
		exit(2);
	return ends[1];
}

int main(int argc, char **argv)
{
	int zero = open("/dev/zero", O_RDONLY), random = open("/dev/urandom", O_RDONLY);
	if (argc > 1) {
		struct ring ring = ring_create();
		for (int i = 0; i < 5; i++)
			REPEAT(ring_read(&ring, random, block, 4096));
		return 0;
	}
	int from = memfd_create("from", 0), to = memfd_create("to", 0), held[2];
	if (getrandom(other, SIZE, 0) != SIZE || write(from, other, SIZE) != SIZE || pipe(held))
		return 2;
	REPEAT(pread(zero, block, SIZE, 0) == SIZE);
	REPEAT(readv(zero, parts, 2) == SIZE);
	REPEAT(preadv(random, parts, 2, 0) == SIZE);
	REPEAT(preadv2(zero, parts, 2, -1, 0) == SIZE);
	REPEAT(getrandom(block, SIZE, 0) == SIZE);
	REPEAT(copy_file_range(from, &(off_t){0}, to, &(off_t){0}, SIZE, 0) == SIZE);
	REPEAT(pread(to, block, SIZE, 0) == SIZE && !memcmp(block, other, SIZE));
	int sink = served_by(drain, SOCK_STREAM), source = served_by(feed, SOCK_STREAM);
	REPEAT(pwritev2(sink, parts, 2, -1, 0) == SIZE);
	REPEAT(sendfile(sink, from, &(off_t){0}, SIZE) == SIZE);
	REPEAT(recvmsg(source, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_WAITALL) == SIZE &&
	       !memcmp(block, other, SIZE));
	// Here short counts are right, and waiting for more would hang.
	REPEAT(write(held[1], block, 60000) == 60000 && splice(held[0], NULL, sink, NULL, SIZE, 0) == 60000);
	REPEAT(sendfile(held[1], from, &(off_t){0}, SIZE) == read(held[0], block, SIZE));
	REPEAT(sendfile(sink, from, &(off_t){1}, SIZE) == SIZE - 1);
	static struct mmsghdr batch[BATCH];
	for (int i = 0; i < BATCH; i++)
		batch[i].msg_hdr = (struct msghdr){.msg_iov = parts, .msg_iovlen = 1};
	int message_sink = served_by(drain, SOCK_DGRAM), message_source = served_by(feed_messages, SOCK_DGRAM);
	REPEAT(sendmmsg(message_sink, batch, BATCH, 0) == BATCH);
	REPEAT(recvmmsg(message_source, batch, BATCH, 0, NULL) == BATCH);
	return 0;
}
