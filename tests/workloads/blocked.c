/* Wall time of thread "worker": compute 400 ms on CPU, then off CPU
 * wait_timer 300 ms, wait_lock 200 ms and wait_pipe 100 ms. */
#define _GNU_SOURCE
#include "burn.h"
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

enum {
	ROUNDS = 10
};
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t lock_held, lock_wanted, byte_wanted;
static int channel[2];

NOINLINE void compute(void)
{
	burn(40);
}
NOINLINE void wait_timer(void)
{
	usleep(30000);
	KEEP_FRAME();
}
NOINLINE void wait_lock(void)
{
	pthread_mutex_lock(&lock);
	KEEP_FRAME();
}
NOINLINE void wait_pipe(void)
{
	char byte;
	if (read(channel[0], &byte, 1) != 1)
		_exit(1);
}

static void *worker(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	for (int round = 0; round < ROUNDS; round++) {
		compute();
		wait_timer();
		sem_wait(&lock_held);
		sem_post(&lock_wanted);
		wait_lock();
		pthread_mutex_unlock(&lock);
		sem_post(&byte_wanted);
		wait_pipe();
	}
	return unused;
}

int main(void)
{
	pthread_t thread;
	if (pipe(channel) != 0)
		return 1;
	sem_init(&lock_held, 0, 0);
	sem_init(&lock_wanted, 0, 0);
	sem_init(&byte_wanted, 0, 0);
	pthread_create(&thread, NULL, worker, NULL);
	for (int round = 0; round < ROUNDS; round++) {
		pthread_mutex_lock(&lock);
		sem_post(&lock_held);
		sem_wait(&lock_wanted);
		usleep(20000);
		pthread_mutex_unlock(&lock);
		sem_wait(&byte_wanted);
		usleep(10000);
		if (write(channel[1], "x", 1) != 1)
			return 1;
	}
	return pthread_join(thread, NULL);
}
