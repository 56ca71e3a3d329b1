/* Usage: timed MODE. Each mode does something that a timer's signal could upset, or that it could miss.
 * It ends by printing the milliseconds of CPU time that the profile should add up to. */
#define _GNU_SOURCE
#include "burn.h"
#include "filter.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), _exit(9)))
extern char **environ;

NOINLINE void work(double ms)
{
	burn(ms);
}
static void *brief_thread(void *unused)
{
	return work(0.5), unused;
}
static void brief(void)
{
	work(0.5), _exit(0);
}

static void forks(void)
{
	for (int i = 0; i < 600; i++, wait(NULL))
		if (!fork())
			brief();
}

static void spawns(void)
{
	for (int i = 0; i < 300; i++, wait(NULL))
		REQUIRE(!posix_spawn(&(pid_t){0}, "/proc/self/exe", NULL, NULL, (char *[]){"timed", "brief", NULL},
		                     environ));
}

static void threads(void)
{
	pthread_t thread;
	for (int i = 0; i < 800; i++, pthread_join(thread, NULL))
		REQUIRE(!pthread_create(&thread, NULL, brief_thread, NULL));
}

static void execs(void)
{
	char count[16];
	int left = getenv("LEFT") ? atoi(getenv("LEFT")) : 300;
	snprintf(count, sizeof count, "%d", left - 1);
	setenv("LEFT", count, 1);
	work(0.5);
	if (left)
		execl("/proc/self/exe", "timed", "execs", NULL);
}

static volatile int signal_count;
static void count_signal(int number)
{
	signal_count += number > 0;
}

static NOINLINE void *with_signals_blocked(void *unused)
{
	pthread_setname_np(pthread_self(), "blocker");
	return work(100), unused;
}
static NOINLINE int in_c11_thread(void *unused)
{
	return work(100), 42;
}
static NOINLINE void with_own_sigprof(void)
{
	work(100);
	KEEP_FRAME();
}
static NOINLINE void after_cancel_and_setuid(void)
{
	work(101); /* or the compiler would merge the two */
	KEEP_FRAME();
}
static void *sleeper(void *unused)
{
	return pause(), unused;
}

static void signals(void)
{
	for (int number = 1; number <= SIGRTMAX; number++)
		signal(number, SIG_DFL);
	signal(SIGPROF, count_signal);
	setitimer(ITIMER_PROF, &(struct itimerval){{0}, {0, 10000}}, NULL);
	with_own_sigprof();
	while (!signal_count)
		work(1);
	REQUIRE(signal_count == 1);

	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, NULL);
	thrd_t standard;
	int result;
	REQUIRE(thrd_create(&standard, in_c11_thread, NULL) == thrd_success && !thrd_join(standard, &result) &&
	        result == 42);
	pthread_t thread;
	pthread_create(&thread, NULL, with_signals_blocked, NULL);
	pthread_join(thread, NULL);
	REQUIRE(sigtimedwait(&all, NULL, &(struct timespec){0}) < 0 && errno == EAGAIN);

	/* The C libraries use signals of their own for these two. */
	pthread_create(&thread, NULL, sleeper, NULL);
	REQUIRE(setuid(getuid()) == 0 && !pthread_cancel(thread) && !pthread_join(thread, NULL));
	after_cancel_and_setuid();
}

static void calls(void)
{
	enum {
		SIZE = 16 << 20
	};
	char *bytes = malloc(SIZE);
	int zero = open("/dev/zero", O_RDONLY);
	for (double end = thread_cpu_ms() + 200; thread_cpu_ms() < end;)
		REQUIRE(read(zero, bytes, SIZE) == SIZE);
	static struct pollfd idle[500];
	int ends[2];
	REQUIRE(!pipe(ends));
	for (int i = 0; i < 500; i++)
		idle[i] = (struct pollfd){ends[0], POLLIN};
	for (double end = thread_cpu_ms() + 100; thread_cpu_ms() < end;)
		REQUIRE(ppoll(idle, 500, &(struct timespec){0, 1000}, NULL) == 0);
	errno = EDOM;
	work(30);
	REQUIRE(errno == EDOM && open("/dev/null", O_RDONLY) == ends[1] + 1);
}

static NOINLINE void handler(int number)
{
	work(100 + 0 * number);
	KEEP_FRAME();
}
static NOINLINE void signal_stack(void)
{
	sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, NULL);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
	raise(SIGUSR1);
	KEEP_FRAME();
}

static void tiny_signal_stack(void)
{
	sigaltstack(&(stack_t){.ss_sp = malloc(2048), .ss_size = 2048}, NULL);
	if (!fork())
		work(50), _exit(0);
	int status;
	work(50);
	wait(&status);
	if (status)
		abort();
}

/* Its signal comes at every tick of the kernel's, as ours does. */
static void profiling_itself(void)
{
	signal(SIGPROF, count_signal);
	struct {
		void *value;
		int signal, kind, tid, padding[11];
	} event = {NULL, SIGPROF, SIGEV_THREAD_ID, getpid()};
	int timer;
	REQUIRE(syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0);
	syscall(SYS_timer_settime, timer, 0, &(struct itimerspec){{0, 1000000}, {0, 1000000}}, NULL);
	work(200);
	REQUIRE(signal_count > 0);
}

static void confined(void)
{
	allow_only_memory_calls();
	work(100);
	_exit(0);
}

static void steady(void)
{
	work(300);
}

static void waiting(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
	work(100);
}

static double ms_of(int who)
{
	struct rusage usage;
	getrusage(who, &usage);
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e3 +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e3;
}

int main(int argc, char **argv)
{
#define MODE(name) \
	if (argc == 2 && !strcmp(argv[1], #name)) \
	name()
	MODE(brief);
	MODE(forks);
	MODE(spawns);
	MODE(threads);
	MODE(execs);
	MODE(signals);
	MODE(tiny_signal_stack);
	MODE(profiling_itself);
	MODE(calls);
	MODE(signal_stack);
	MODE(confined);
	MODE(steady);
	MODE(waiting);
	printf("%.0f\n", ms_of(RUSAGE_SELF) + ms_of(RUSAGE_CHILDREN));
	return 0;
}
