// Uses profcore/markers.h. Also compiles as C++.
#include <profcore/markers.h>

#include "burn.h"
#include <pthread.h>
#include <sys/wait.h>

NOINLINE static void before(void)
{
	burn(40);
}

NOINLINE static void while_paused(void)
{
	burn(41);
}

NOINLINE static void after(void)
{
	burn(42);
}

static void *worker(void *unused)
{
	profcore_mark("in a thread", NULL);
	return unused;
}

int main(void)
{
	uint64_t start = profcore_now();
	before();
	profcore_span("first phase", "two\nlines", start);
	profcore_pause();
	while_paused();
	profcore_resume();
	after();

	pthread_t thread;
	pthread_create(&thread, NULL, worker, NULL);
	pthread_join(thread, NULL);
	if (fork() == 0) {
		profcore_mark("in a child", NULL);
		_exit(0);
	}
	wait(NULL);
	printf("%d\n", profcore_is_profiling());
	return 0;
}
