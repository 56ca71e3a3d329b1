// Usage: storms KIND. Spends its time in many short tasks, and prints the CPU time of all in milliseconds.
#define _GNU_SOURCE
#include "burn.h"
#include "ring.h"
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum {
	COUNT = 150
};
static char **own_arguments;

static void *work(void *unused)
{
	burn(0.5);
	return unused;
}

// The number of arguments after the kind tells how far the chain has come.
static void *exec_next(void *count)
{
	static char *arguments[COUNT + 4];
	arguments[0] = own_arguments[0];
	for (int i = 1; i <= *(int *)count; i++)
		arguments[i] = own_arguments[1];
	work(NULL);
	execv(arguments[0], arguments);
	exit(2);
}

static void in_thread(void *(*run)(void *), void *argument)
{
	pthread_t thread;
	pthread_create(&thread, NULL, run, argument);
	pthread_join(thread, NULL);
}

static double milliseconds(struct timeval time)
{
	return time.tv_sec * 1e3 + time.tv_usec / 1e3;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return work(NULL) != NULL;
	own_arguments = argv;
	const char *kind = argv[1];
	if (!strcmp(kind, "execs") && argc < COUNT)
		exec_next(&argc);
	if (!strcmp(kind, "thread_execs") && argc < COUNT)
		in_thread(exec_next, &argc);
	if (!strcmp(kind, "ring")) {
		static char bytes[1 << 19];
		struct ring ring = ring_create();
		for (int i = 0, source = open("/dev/urandom", O_RDONLY); i < COUNT; i++)
			ring_read(&ring, source, bytes, sizeof bytes);
	}
	for (int i = 0; i < COUNT; i++, wait(NULL)) {
		if (!strcmp(kind, "forks") && !fork())
			_exit(work(NULL) != NULL);
		if (!strcmp(kind, "spawns"))
			posix_spawn(&(pid_t){0}, argv[0], NULL, NULL, (char *[]){argv[0], NULL}, environ);
		if (!strcmp(kind, "threads"))
			in_thread(work, NULL);
	}
	struct rusage own, children;
	getrusage(RUSAGE_SELF, &own);
	getrusage(RUSAGE_CHILDREN, &children);
	printf("%f\n", milliseconds(own.ru_utime) + milliseconds(own.ru_stime) + milliseconds(children.ru_utime) +
	                   milliseconds(children.ru_stime));
	return 0;
}
