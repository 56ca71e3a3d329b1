// Named threads, a forked child that execs, and a main thread that ends first. Each works for 100 ms.
#define _GNU_SOURCE
#include "burn.h"
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

NOINLINE void in_exec(void)
{
	burn(100);
}

NOINLINE void in_fork(void)
{
	burn(100);
}

NOINLINE void *in_thread(void *name)
{
	pthread_setname_np(pthread_self(), name);
	burn(100);
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc > 1) {
		in_exec();
		return 0;
	}
	if (fork() == 0) {
		in_fork();
		execl(argv[0], argv[0], "again", NULL);
	}
	wait(NULL);
	pthread_t thread;
	pthread_create(&thread, NULL, in_thread, "first) one");
	pthread_create(&thread, NULL, in_thread, "second");
	pthread_exit(NULL);
}
