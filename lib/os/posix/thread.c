#include "os/thread.h"

#include "base/mem.h"
#include <sched.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

struct entry {
	void (*run)(void *context);
	void *context;
	char name[16];
};

static void *enter_thread(void *argument)
{
	struct entry entry = *(struct entry *)argument;
	free(argument);
#ifdef __APPLE__
	pthread_setname_np(entry.name);
#else
	pthread_setname_np(pthread_self(), entry.name);
#endif
	entry.run(entry.context);
	return NULL;
}

bool thread_start(struct thread *thread, const char *name, void (*run)(void *context), void *context,
                  pc_error *error)
{
	struct entry *entry = NEW(struct entry);
	*entry = (struct entry){.run = run, .context = context};
	snprintf(entry->name, sizeof entry->name, "%s", name);
	// Faults belong to the thread that causes them; a blocked one would kill the process.
	sigset_t blocked, before;
	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS);
	sigdelset(&blocked, SIGSEGV);
	// macOS and musl would give far less stack than recursive parsers count on.
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, (size_t)8 << 20);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	int failure = pthread_create(&thread->native, &attributes, enter_thread, entry);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	if (!failure)
		return true;
	free(entry);
	return fail(error, "cannot start a thread: %s; raise ulimit -u or -v", strerror(failure));
}

void thread_join(struct thread *thread)
{
	pthread_join(thread->native, NULL);
}

unsigned thread_cpu_count(void)
{
#ifdef __linux__
	cpu_set_t allowed;
	if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
		return (unsigned)CPU_COUNT(&allowed);
#endif
	long online = sysconf(_SC_NPROCESSORS_ONLN);
	return (unsigned)MAX(online, 1);
}

void mutex_init(struct mutex *mutex)
{
	pthread_mutex_init(&mutex->native, NULL);
}

void mutex_deinit(struct mutex *mutex)
{
	pthread_mutex_destroy(&mutex->native);
}

void mutex_lock(struct mutex *mutex)
{
	pthread_mutex_lock(&mutex->native);
}

void mutex_unlock(struct mutex *mutex)
{
	pthread_mutex_unlock(&mutex->native);
}

static struct timespec timespec_from(uint64_t time_ns)
{
	return (struct timespec){(time_t)(time_ns / NS_PER_SECOND), (long)(time_ns % NS_PER_SECOND)};
}

void condition_init(struct condition *condition)
{
	pthread_condattr_t attributes;
	pthread_condattr_init(&attributes);
#ifndef __APPLE__
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
#endif
	pthread_cond_init(&condition->native, &attributes);
	pthread_condattr_destroy(&attributes);
}

void condition_deinit(struct condition *condition)
{
	pthread_cond_destroy(&condition->native);
}

void condition_wait(struct condition *condition, struct mutex *mutex)
{
	pthread_cond_wait(&condition->native, &mutex->native);
}

void condition_wait_for(struct condition *condition, struct mutex *mutex, uint64_t timeout_ns)
{
#ifdef __APPLE__
	struct timespec timeout = timespec_from(timeout_ns);
	pthread_cond_timedwait_relative_np(&condition->native, &mutex->native, &timeout);
#else
	struct timespec deadline = timespec_from(clock_now_ns() + timeout_ns);
	pthread_cond_timedwait(&condition->native, &mutex->native, &deadline);
#endif
}

void condition_wake_all(struct condition *condition)
{
	pthread_cond_broadcast(&condition->native);
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t clock_now_ns(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

uint64_t clock_unix_ns(void)
{
	return read_clock(CLOCK_REALTIME);
}

void clock_sleep(uint64_t duration_ns)
{
	struct timespec duration = timespec_from(duration_ns);
	nanosleep(&duration, NULL);
}
