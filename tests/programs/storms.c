// Usage: storms MODE COUNT. Work that a timer for each thread misses. Prints the ms of CPU time that the
// kernel has counted for it.
#define _GNU_SOURCE
#include "burn.h"
#include <fcntl.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	UNSUPPORTED = 77
};

static double used_ms(int who)
{
	struct rusage usage;
	getrusage(who, &usage);
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e3 +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e3;
}

NOINLINE void *work_briefly(void *unused)
{
	burn(0.1);
	return unused;
}

static void forks(long count)
{
	for (; count--; wait(NULL))
		if (!fork())
			_exit(work_briefly(NULL) != NULL);
}

static void spawns(long count)
{
	for (pid_t child; count--; wait(NULL)) {
		char word[32];
		snprintf(word, sizeof word, "child-%ld", count);
		posix_spawnp(&child, "true", NULL, NULL, (char *[]){"true", word, NULL}, environ);
	}
}

static void threads(long count)
{
	for (pthread_t thread; count--; pthread_join(thread, NULL))
		pthread_create(&thread, NULL, work_briefly, NULL);
}

static void execs(long count)
{
	char rest[32];
	snprintf(rest, sizeof rest, "%ld", count - 1);
	if (count)
		execl("/proc/self/exe", "storms", "execs", rest, NULL);
}

// The work falls to a thread that the kernel starts.
static void uring(long count)
{
	struct io_uring_params ring = {0};
	int descriptor = syscall(SYS_io_uring_setup, 1, &ring), writable = PROT_READ | PROT_WRITE;
	if (descriptor < 0)
		exit(UNSUPPORTED);
	char *queues = mmap(NULL, 4096, writable, MAP_SHARED, descriptor, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry = mmap(NULL, sizeof *entry, writable, MAP_SHARED, descriptor, IORING_OFF_SQES);
	_Atomic unsigned *submitted = (void *)(queues + ring.sq_off.tail);
	_Atomic unsigned *completed = (void *)(queues + ring.cq_off.tail),
					 *seen = (void *)(queues + ring.cq_off.head);
	*entry = (struct io_uring_sqe){.opcode = IORING_OP_READ,
	                               .flags = IOSQE_ASYNC,
	                               .fd = open("/dev/urandom", O_RDONLY),
	                               .addr = (unsigned long)malloc(1 << 20),
	                               .len = 1 << 20};
	for (; count--; ++*seen) {
		++*submitted;
		syscall(SYS_io_uring_enter, descriptor, 1, 0, 0, NULL, 0);
		while (*completed == *seen)
			syscall(SYS_io_uring_enter, descriptor, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0);
	}
}

static int there[2], back[2];

static void *reply(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
		continue;
	return unused;
}

static void switches(long count)
{
	pthread_t replier;
	if (pipe(there) != 0 || pipe(back) != 0 || pthread_create(&replier, NULL, reply, NULL) != 0)
		exit(1);
	for (char byte = 0; count-- && write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1;)
		continue;
}

// A child from before the recording works and ends, between two lines of input. Then come the forks.
static void old_child(long count)
{
	if (!fork()) {
		getchar();
		burn(200);
		_exit(0);
	}
	puts("ready");
	fflush(stdout);
	wait(NULL);
	double before_ms = used_ms(RUSAGE_SELF) + used_ms(RUSAGE_CHILDREN);
	forks(count);
	printf("%.0f\n", used_ms(RUSAGE_SELF) + used_ms(RUSAGE_CHILDREN) - before_ms);
	fflush(stdout);
	getchar();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(long count);
	} modes[] = {{"forks", forks}, {"spawns", spawns},     {"threads", threads},    {"execs", execs},
	             {"uring", uring}, {"switches", switches}, {"old_child", old_child}};
	for (size_t i = 0; argc == 3 && i < sizeof modes / sizeof modes[0]; i++)
		if (strcmp(argv[1], modes[i].name) == 0) {
			modes[i].run(atol(argv[2]));
			printf("%.0f\n", used_ms(RUSAGE_SELF) + used_ms(RUSAGE_CHILDREN));
			return 0;
		}
	return 2;
}
