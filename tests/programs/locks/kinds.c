/* Usage: kinds KIND. For a second, hold() keeps taking a lock of that kind, and two threads want it in
 * want(). */
#include "burn.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static struct {
	long rows[16];
	pthread_mutex_t lock;
} table = {.lock = PTHREAD_MUTEX_INITIALIZER};
static pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static pthread_mutex_t *mutex = &table.lock;
static const char *kind;

static int is(const char *name)
{
	return !strcmp(kind, name);
}

static NOINLINE void hold(void)
{
	int is_rwlock = is("readers") || is("writers");
	if (is_rwlock)
		(is("readers") ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&index_lock);
	else if (!is("condition"))
		pthread_mutex_lock(mutex);
	usleep(is("forever") ? 60000000 : is("timeout") ? 60000 : 30000);
	if (is_rwlock)
		pthread_rwlock_unlock(&index_lock);
	else if (is("condition"))
		pthread_cond_broadcast(&has_work);
	else
		pthread_mutex_unlock(mutex);
	KEEP_FRAME();
}

static struct timespec in_10_ms(void)
{
	struct timespec limit;
	clock_gettime(CLOCK_REALTIME, &limit);
	long nanoseconds = limit.tv_nsec + 10000000;
	return (struct timespec){limit.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

static NOINLINE void want(void)
{
	if (is("readers") || is("writers")) {
		(is("readers") ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(&index_lock);
		pthread_rwlock_unlock(&index_lock);
		KEEP_FRAME();
		return;
	}
	struct timespec limit;
	do
		limit = in_10_ms();
	while (is("timeout") ? pthread_mutex_timedlock(mutex, &limit) : pthread_mutex_lock(mutex));
	if (is("condition"))
		pthread_cond_wait(&has_work, mutex);
	if (is("queue"))
		usleep(10000);
	pthread_mutex_unlock(mutex);
	KEEP_FRAME();
}

static void *holder(void *unused)
{
	pthread_setname_np(pthread_self(), "holder");
	for (;; usleep(2000))
		hold();
	return unused;
}

static void *waiter(void *unused)
{
	for (usleep(20000);; usleep(1000))
		want();
	return unused;
}

int main(int count, char **arguments)
{
	kind = arguments[1];
	pthread_mutexattr_t attributes;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, is("inheriting") ? PTHREAD_PRIO_INHERIT : PTHREAD_PRIO_NONE);
	if (is("heap"))
		printf("%p\n", (void *)(mutex = malloc(sizeof *mutex)));
	pthread_mutex_init(mutex, &attributes);
	pthread_t thread;
	for (int i = 0; i < 3; i++)
		pthread_create(&thread, NULL, i ? waiter : holder, NULL);
	sleep(is("forever") && count > 2 ? 60 : 1);
}
