/* Spends a known amount of this thread's CPU time, so a profile has a right answer. */
#ifndef BURN_H
#define BURN_H
#include <time.h>

#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE static inline __attribute__((always_inline))
/* Placed after a call, keeps the compiler from turning it into a jump. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

ALWAYS_INLINE double thread_cpu_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

ALWAYS_INLINE void burn(double ms)
{
	double end = thread_cpu_ms() + ms;
	volatile unsigned state = 1;
	do {
		for (int i = 0; i < 50000; i++)
			state = state * 1664525u + 1013904223u;
	} while (thread_cpu_ms() < end);
}
#endif
