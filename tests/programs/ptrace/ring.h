// The least of io_uring that the tests need.
#pragma once

#include <linux/io_uring.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	EXIT_UNAVAILABLE = 77
};

struct ring {
	int descriptor;
	struct io_uring_sqe *entry;
	_Atomic unsigned *submitted, *completed, *seen;
};

static inline struct ring ring_create(void)
{
	struct io_uring_params about = {0};
	struct ring ring = {(int)syscall(SYS_io_uring_setup, 1, &about)};
	if (ring.descriptor < 0)
		exit(EXIT_UNAVAILABLE);
	int access = PROT_READ | PROT_WRITE;
	char *queues = mmap(NULL, 4096, access, MAP_SHARED, ring.descriptor, IORING_OFF_SQ_RING);
	ring.entry = mmap(NULL, sizeof *ring.entry, access, MAP_SHARED, ring.descriptor, IORING_OFF_SQES);
	ring.submitted = (void *)(queues + about.sq_off.tail);
	ring.completed = (void *)(queues + about.cq_off.tail);
	ring.seen = (void *)(queues + about.cq_off.head);
	return ring;
}

// Has one of the kernel's workers read, and returns whether one call was enough to wait for that.
static inline int ring_read(struct ring *ring, int source, void *bytes, unsigned size)
{
	*ring->entry = (struct io_uring_sqe){.opcode = IORING_OP_READ,
	                                     .flags = IOSQE_ASYNC,
	                                     .fd = source,
	                                     .addr = (unsigned long)bytes,
	                                     .len = size};
	++*ring->submitted;
	int was_enough =
		syscall(SYS_io_uring_enter, ring->descriptor, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1 &&
		*ring->completed != *ring->seen;
	while (*ring->completed == *ring->seen)
		syscall(SYS_io_uring_enter, ring->descriptor, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0);
	++*ring->seen;
	return was_enough;
}
