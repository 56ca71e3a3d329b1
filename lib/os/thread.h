// Threads, locks and clocks.
#pragma once

#include "base/error.h"

#ifdef _WIN32
struct mutex {
	void *native;
};
struct condition {
	void *native;
};
struct thread {
	void *native;
};
#else
#include <pthread.h>
struct mutex {
	pthread_mutex_t native;
};
struct condition {
	pthread_cond_t native;
};
struct thread {
	pthread_t native;
};
#endif

// The new thread leaves signals to the main one.
bool thread_start(struct thread *thread, const char *name, void (*run)(void *context), void *context,
                  pc_error *error);
void thread_join(struct thread *thread);
// How many CPUs this process may use.
unsigned thread_cpu_count(void);

void mutex_init(struct mutex *mutex);
void mutex_deinit(struct mutex *mutex);
void mutex_lock(struct mutex *mutex);
void mutex_unlock(struct mutex *mutex);

static inline struct mutex *mutex_scope_enter(struct mutex *mutex)
{
	mutex_lock(mutex);
	return mutex;
}

static inline void mutex_scope_leave(struct mutex **mutex)
{
	mutex_unlock(*mutex);
}

// Holds the mutex to the end of the enclosing block.
#define LOCKED(mutex_pointer) \
	__attribute__((cleanup(mutex_scope_leave), unused)) struct mutex *held_mutex = \
		mutex_scope_enter(mutex_pointer)

void condition_init(struct condition *condition);
void condition_deinit(struct condition *condition);
// Either may return for no reason.
void condition_wait(struct condition *condition, struct mutex *mutex);
void condition_wait_for(struct condition *condition, struct mutex *mutex, uint64_t timeout_ns);
void condition_wake_all(struct condition *condition);

uint64_t clock_now_ns(void);
uint64_t clock_unix_ns(void);
// A signal ends it early.
void clock_sleep(uint64_t duration_ns);
