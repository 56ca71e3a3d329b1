#include "os/thread.h"

#include "os/windows/win32.h"
#include <process.h>

_Static_assert(sizeof(SRWLOCK) == sizeof(struct mutex), "a mutex is an SRWLOCK");
_Static_assert(sizeof(CONDITION_VARIABLE) == sizeof(struct condition), "a condition is the system's");

#ifndef CREATE_WAITABLE_TIMER_HIGH_RESOLUTION
#define CREATE_WAITABLE_TIMER_HIGH_RESOLUTION 0x2
#endif

struct entry {
	void (*run)(void *context);
	void *context;
};

static unsigned __stdcall enter_thread(void *argument)
{
	struct entry entry = *(struct entry *)argument;
	free(argument);
	entry.run(entry.context);
	return 0;
}

bool thread_start(struct thread *thread, const char *name, void (*run)(void *context), void *context,
                  pc_error *error)
{
	struct entry *entry = NEW(struct entry);
	*entry = (struct entry){run, context};
	// The default is far less stack than recursive parsers count on.
	thread->native =
		(HANDLE)_beginthreadex(NULL, 8 << 20, enter_thread, entry, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
	if (!thread->native) {
		free(entry);
		return fail(error, "cannot start a thread: %s; free some memory", strerror(errno));
	}
	HRESULT(WINAPI * set_name)
	(HANDLE, PCWSTR) = (void *)win32_function(L"kernelbase.dll", "SetThreadDescription");
	AUTO_FREE wchar_t *wide = wide_from_text(name);
	if (set_name)
		set_name(thread->native, wide);
	return true;
}

void thread_join(struct thread *thread)
{
	WaitForSingleObject(thread->native, INFINITE);
	win32_close(&thread->native);
}

unsigned thread_cpu_count(void)
{
	DWORD_PTR allowed, all;
	if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed && allowed != all)
		return (unsigned)__builtin_popcountll(allowed);
	DWORD active = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
	return MAX(active, 1);
}

void mutex_init(struct mutex *mutex)
{
	InitializeSRWLock((SRWLOCK *)mutex);
}

void mutex_deinit(struct mutex *mutex)
{
}

void mutex_lock(struct mutex *mutex)
{
	AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void mutex_unlock(struct mutex *mutex)
{
	ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

void condition_init(struct condition *condition)
{
	InitializeConditionVariable((CONDITION_VARIABLE *)condition);
}

void condition_deinit(struct condition *condition)
{
}

void condition_wait(struct condition *condition, struct mutex *mutex)
{
	SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, INFINITE, 0);
}

static DWORD milliseconds_from(uint64_t duration_ns)
{
	return (DWORD)MIN(duration_ns / NS_PER_MS + (duration_ns % NS_PER_MS != 0), INFINITE - 1);
}

void condition_wait_for(struct condition *condition, struct mutex *mutex, uint64_t timeout_ns)
{
	SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex,
	                          milliseconds_from(timeout_ns), 0);
}

void condition_wake_all(struct condition *condition)
{
	WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

uint64_t clock_now_ns(void)
{
	LARGE_INTEGER now, frequency;
	QueryPerformanceCounter(&now);
	QueryPerformanceFrequency(&frequency);
	uint64_t ticks = (uint64_t)now.QuadPart, rate = (uint64_t)frequency.QuadPart;
	return ticks / rate * NS_PER_SECOND + ticks % rate * NS_PER_SECOND / rate;
}

uint64_t clock_unix_ns(void)
{
	FILETIME now;
	GetSystemTimePreciseAsFileTime(&now);
	return (filetime_ticks(now) - FILETIME_UNIX_EPOCH) * 100;
}

// Both waits are alertable, which is how requests_wake ends them.
void clock_sleep(uint64_t duration_ns)
{
	// Any other timer ticks only every 15.6 ms. This kind came with Windows 10 version 1803.
	AUTO_CLOSE HANDLE timer =
		CreateWaitableTimerExW(NULL, NULL, CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, TIMER_ALL_ACCESS);
	LARGE_INTEGER due = {.QuadPart = -(LONGLONG)(duration_ns / 100) - 1};
	if (timer && SetWaitableTimer(timer, &due, 0, NULL, NULL, FALSE))
		WaitForSingleObjectEx(timer, INFINITE, TRUE);
	else
		SleepEx(milliseconds_from(duration_ns), TRUE);
}
