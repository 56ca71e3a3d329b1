/* Lets a program put its own markers on profcore's timeline, and pause and resume the recording.
 *
 *     uint64_t start = profcore_now();
 *     parse(file);
 *     profcore_span("parse", file_name, start);
 *
 * Copy this one file into a C or C++ project: there is nothing to link, and no state. Any thread or
 * child process may call. Unless profcore started the program, each call only looks at the
 * environment. A marker costs a few system calls, so mark phases and not inner loops. */
#ifndef PROFCORE_MARKERS_H
#define PROFCORE_MARKERS_H

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Names the file that takes the lines "KIND PID TID START_NS END_NS NAME<tab>DETAIL". */
#define PROFCORE_MARKERS_VARIABLE "PROFCORE_MARKERS"
#define PROFCORE_MARKERS_PREFIX "profcore-markers-"
#define PROFCORE_MARKERS_LINE_SIZE 1024

#ifdef _WIN32
#include <windows.h>

static inline uint64_t profcore_clock_(void)
{
	LARGE_INTEGER now, rate;
	QueryPerformanceCounter(&now);
	QueryPerformanceFrequency(&rate);
	return (uint64_t)(now.QuadPart / rate.QuadPart * 1000000000 +
	                  now.QuadPart % rate.QuadPart * 1000000000 / rate.QuadPart);
}

static inline void profcore_identify_(unsigned long long *pid, unsigned long long *tid)
{
	*pid = GetCurrentProcessId();
	*tid = GetCurrentThreadId();
}

static inline void profcore_append_(const char *path, const char *line, size_t length)
{
	DWORD last_error = GetLastError(), written;
	HANDLE file = CreateFileA(path, FILE_APPEND_DATA, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
	                          NULL, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT, NULL);
	if (file != INVALID_HANDLE_VALUE) {
		WriteFile(file, line, (DWORD)length, &written, NULL);
		CloseHandle(file);
	}
	SetLastError(last_error);
}

#else
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#if defined(__linux__)
#include <sys/syscall.h>
#elif defined(__APPLE__)
#include <pthread.h>
#elif defined(__FreeBSD__)
#include <pthread_np.h>
#endif

/* Under -std=c11, Linux's headers hide these. */
#if defined(__linux__) && !defined(_GNU_SOURCE) && !defined(_DEFAULT_SOURCE) && !defined(__cplusplus)
long syscall(long number, ...);
#endif
#if defined(__linux__) && !defined(CLOCK_MONOTONIC)
int clock_gettime(int clock, struct timespec *now);
#define PROFCORE_CLOCK_ 1
#else
#define PROFCORE_CLOCK_ CLOCK_MONOTONIC
#endif
#if defined(O_NOFOLLOW) && defined(O_CLOEXEC)
#define PROFCORE_OPEN_FLAGS_ (O_NOFOLLOW | O_CLOEXEC)
#elif defined(__O_NOFOLLOW)
#define PROFCORE_OPEN_FLAGS_ (__O_NOFOLLOW | __O_CLOEXEC)
#else
#error "compile with -D_POSIX_C_SOURCE=200809L"
#endif

static inline uint64_t profcore_clock_(void)
{
	struct timespec now;
	clock_gettime(PROFCORE_CLOCK_, &now);
	return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

static inline void profcore_identify_(unsigned long long *pid, unsigned long long *tid)
{
	*pid = *tid = (unsigned long long)getpid();
#if defined(__linux__)
	*tid = (unsigned long long)syscall(SYS_gettid);
#elif defined(__APPLE__)
	pthread_threadid_np(NULL, tid);
#elif defined(__FreeBSD__)
	*tid = (unsigned long long)pthread_getthreadid_np();
#endif
}

/* The path comes from the environment, so a set-id program ignores it, and any other writes only to a
 * file that its own user has already made. */
static inline void profcore_append_(const char *path, const char *line, size_t length)
{
	struct stat info;
	int file = getuid() == geteuid() && getgid() == getegid()
	               ? open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | PROFCORE_OPEN_FLAGS_)
	               : -1;
	if (file < 0)
		return;
	if (fstat(file, &info) == 0 && S_ISREG(info.st_mode) && info.st_uid == geteuid() && info.st_nlink == 1)
		(void)!write(file, line, length);
	close(file);
}
#endif

static inline const char *profcore_path_(void)
{
	const char *path = getenv(PROFCORE_MARKERS_VARIABLE);
	const char *name = path ? strstr(path, PROFCORE_MARKERS_PREFIX) : NULL;
	return name && !strpbrk(name, "/\\") ? path : NULL;
}

/* Leaves room for the two separators. */
static inline size_t profcore_add_text_(char *line, size_t length, const char *text)
{
	for (; text && *text && length < PROFCORE_MARKERS_LINE_SIZE - 2; text++)
		line[length++] = *text == '\n' || *text == '\t' ? ' ' : *text;
	return length;
}

static inline void profcore_send_(char kind, const char *name, const char *detail, uint64_t start_ns)
{
	const char *path = profcore_path_();
	if (path) {
		int saved_errno = errno;
		char line[PROFCORE_MARKERS_LINE_SIZE];
		unsigned long long pid, tid, now_ns = profcore_clock_();
		size_t length;
		profcore_identify_(&pid, &tid);
		length = (size_t)snprintf(line, sizeof line, "%c %llu %llu %llu %llu ", kind, pid, tid,
		                          start_ns ? (unsigned long long)start_ns : now_ns, now_ns);
		length = profcore_add_text_(line, length, name);
		line[length++] = '\t';
		length = profcore_add_text_(line, length, detail);
		line[length++] = '\n';
		profcore_append_(path, line, length);
		errno = saved_errno;
	}
}

/* Whether profcore started this program, or an ancestor of it. */
static inline int profcore_is_profiling(void)
{
	return profcore_path_() != NULL;
}

/* The time, for profcore_span. */
static inline uint64_t profcore_now(void)
{
	return profcore_is_profiling() ? profcore_clock_() : 0;
}

/* Marks this moment on the calling thread. `detail` may be NULL. Together the texts may take about 900
 * bytes, and are cut there. */
static inline void profcore_mark(const char *name, const char *detail)
{
	profcore_send_('M', name, detail, 0);
}

/* Marks the time from `start` until now. */
static inline void profcore_span(const char *name, const char *detail, uint64_t start)
{
	profcore_send_('M', name, detail, start);
}

/* Leaves out the samples of every thread and process from now on. Calls do not nest. */
static inline void profcore_pause(void)
{
	profcore_send_('P', NULL, NULL, 0);
}

static inline void profcore_resume(void)
{
	profcore_send_('R', NULL, NULL, 0);
}

#endif
