// Programs that are hard to record. Usage: recorded MODE [FIRST [SECOND]]
#define _GNU_SOURCE
#include "burn.h"
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

// Keeps its frame and its name.
#define NAMED __attribute__((noinline, noclone))

enum {
	LONG_WAIT_MS = 200
};

static long first, second;
static char **arguments;
static pthread_barrier_t barrier;

NAMED void work(double ms)
{
	burn(ms);
}

static void in_thread(void *(*run)(void *))
{
	pthread_t thread;
	pthread_create(&thread, NULL, run, NULL);
	pthread_join(thread, NULL);
}

static void start_threads(pthread_t *threads, long count, void *(*run)(void *))
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 128 << 10);
	for (long i = 0; i < count; i++)
		if (pthread_create(&threads[i], &attributes, run, (void *)i) != 0)
			exit(1);
}

static void say(const char *word)
{
	puts(word);
	fflush(stdout);
}

static void *named_worker(void *number)
{
	char name[16];
	snprintf(name, sizeof name, "worker %d", (int)(long)number % 100000);
	pthread_setname_np(pthread_self(), name);
	pthread_barrier_wait(&barrier);
	work(second);
	return NULL;
}

// FIRST threads start at once, and work for SECOND ms each.
static void threads(void)
{
	pthread_t *all = calloc(first, sizeof *all);
	pthread_barrier_init(&barrier, NULL, first);
	start_threads(all, first, named_worker);
	for (long i = 0; i < first; i++)
		pthread_join(all[i], NULL);
}

// Works for FIRST ms, moving to the next CPU after each.
static void hop(void)
{
	cpu_set_t allowed, one;
	sched_getaffinity(0, sizeof allowed, &allowed);
	for (int done = 0, cpu = 0; done < first; cpu = (cpu + 1) % CPU_SETSIZE) {
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		if (CPU_ISSET(cpu, &allowed) && sched_setaffinity(0, sizeof one, &one) == 0) {
			work(1);
			done++;
		}
	}
}

// FIRST children, four at a time, each running `hop SECOND`. Prints their CPU time in ms.
static void children(void)
{
	char ms[24];
	snprintf(ms, sizeof ms, "%ld", second);
	for (long i = 0; i < first; i++) {
		if (fork() == 0)
			_exit(execl("/proc/self/exe", "recorded", "hop", ms, NULL));
		if (i >= 3)
			wait(NULL);
	}
	while (wait(NULL) > 0)
		continue;
	struct rusage usage;
	getrusage(RUSAGE_CHILDREN, &usage);
	printf("%ld\n", (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
	                    (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000);
}

static void *call_exec(void *unused)
{
	_exit(execl("/proc/thread-self/exe", "recorded", "spin", "100", NULL));
}

static void exec_from_thread(void)
{
	in_thread(call_exec);
}

static void spin(void)
{
	work(first);
}

NAMED void read_zeros(double ms)
{
	static char block[4 << 20];
	static int zeros;
	if (!zeros)
		zeros = open("/dev/zero", O_RDONLY);
	for (double end = thread_cpu_ms() + ms; thread_cpu_ms() < end;)
		if (read(zeros, block, sizeof block) < 0)
			exit(1);
}

static void half_in_kernel(void)
{
	for (int round = 0; round < 10; round++) {
		work(20);
		read_zeros(20);
	}
}

static int there[2], back[2];

NAMED void wait_for_reply(void)
{
	char byte = 0;
	if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
		exit(1);
}

NAMED void wait_long(void)
{
	usleep(LONG_WAIT_MS * 1000);
	KEEP_FRAME();
}

static void *reply(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
		continue;
	return NULL;
}

static double now_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void *ask(void *unused)
{
	pthread_setname_np(pthread_self(), "asker");
	double start = now_ms(), long_wait_ms = 0;
	for (long i = 0; i < first; i++) {
		wait_for_reply();
		if (i == first / 2) {
			long_wait_ms = now_ms();
			wait_long();
			long_wait_ms = now_ms() - long_wait_ms;
		}
	}
	printf("%.0f %.1f\n", now_ms() - start - thread_cpu_ms(), long_wait_ms);
	return NULL;
}

// FIRST round trips between two threads, and one long wait. Prints the asker's ms off the CPU, and the
// ms that the long wait took.
static void ping_pong(void)
{
	pthread_t replier;
	if (pipe(there) != 0 || pipe(back) != 0)
		exit(1);
	start_threads(&replier, 1, reply);
	in_thread(ask);
}

static void *stay_idle(void *unused)
{
	pthread_setname_np(pthread_self(), "idler");
	pthread_barrier_wait(&barrier);
	for (;;)
		pause();
}

static void *work_briefly(void *unused)
{
	work(10);
	return NULL;
}

static void *pass_on(void *unused)
{
	pthread_detach(pthread_self());
	pthread_t next;
	if (poll(&(struct pollfd){0, POLLIN}, 1, 1) == 0) {
		start_threads(&next, 1, pass_on);
		return NULL;
	}
	for (int round = 0; round < 20; round++)
		in_thread(work_briefly);
	say("done");
	while (getchar() != EOF)
		continue;
	exit(0);
}

// FIRST idle threads, and a line of threads of which each starts the next, until input comes. The last one
// has 200 ms of work done by yet more threads, and ends the program when the input ends.
static void service(void)
{
	pthread_t *all = calloc(first + 1, sizeof *all);
	pthread_barrier_init(&barrier, NULL, first + 1);
	start_threads(all, first, stay_idle);
	pthread_barrier_wait(&barrier);
	start_threads(all + first, 1, pass_on);
	say("ready");
	for (;;)
		pause();
}

NAMED void first_part(void)
{
	work(first);
	KEEP_FRAME();
}

NAMED void second_part(void)
{
	work(first);
	KEEP_FRAME();
}

NAMED void third_part(void)
{
	work(first);
	KEEP_FRAME();
}

// Three parts of FIRST ms. Before each, and at the end, it says "ready" and reads a line.
static void in_steps(void)
{
	void (*const parts[])(void) = {first_part, second_part, third_part, NULL};
	for (int i = 0; say("ready"), getchar() != EOF && parts[i]; i++)
		parts[i]();
}

NAMED void descend(long kilobytes, void (*bottom)(void))
{
	volatile char locals[1000];
	locals[0] = 1;
	if (kilobytes)
		descend(kilobytes - 1, bottom);
	else
		bottom();
	locals[1] = locals[0];
}

NAMED void at_bottom(void)
{
	work(second);
	KEEP_FRAME();
}

static void *deep_worker(void *unused)
{
	descend(first, at_bottom);
	return NULL;
}

// SECOND ms of work under FIRST KB of stack.
static void deep_thread(void)
{
	in_thread(deep_worker);
}

static void in_kernel_at_bottom(void)
{
	read_zeros(100);
	KEEP_FRAME();
}

static void deep_kernel(void)
{
	descend(200, in_kernel_at_bottom);
}

NAMED void untouched_frame(void)
{
	volatile char locals[512 << 10];
	locals[0] = 1;
	work(100);
	locals[1] = locals[0];
}

static void in_handler(int signal_number)
{
	work(100);
	KEEP_FRAME();
}

static void raise_signal(void)
{
	raise(SIGUSR1);
	KEEP_FRAME();
}

static void signal_stack(void)
{
	stack_t stack = {.ss_sp = malloc(1 << 20), .ss_size = 1 << 20};
	sigaltstack(&stack, NULL);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = in_handler, .sa_flags = SA_ONSTACK}, NULL);
	descend(100, raise_signal);
}

static void coroutine_entry(void)
{
	second = 100;
	descend(100, at_bottom);
	KEEP_FRAME();
}

static void coroutine(void)
{
	static char stack[200 << 10];
	ucontext_t caller, callee;
	getcontext(&callee);
	callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
	callee.uc_link = &caller;
	makecontext(&callee, coroutine_entry, 0);
	swapcontext(&caller, &callee);
}

NAMED void touch_pages(long count)
{
	long page = sysconf(_SC_PAGESIZE);
	volatile char *memory = mmap(NULL, count * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise((void *)memory, count * page, MADV_NOHUGEPAGE);
	for (long i = 0; i < count; i++)
		memory[i * page] = 1;
}

static void faults(void)
{
	touch_pages(first);
	work(50);
}

// As nginx and PostgreSQL do. FIRST must be long enough to make room.
static void set_title(const char *title)
{
	static size_t room;
	room = room ? room : (size_t)(arguments[2] + strlen(arguments[2]) - arguments[0]);
	strncpy(arguments[0], title, room);
}

static void titles(void)
{
	set_title("server: master process /usr/sbin/server --password x");
	work(40);
	for (int i = 0; i < 2; i++) {
		if (fork() == 0) {
			set_title(i ? "server: worker 1 idle" : "server: worker 0 idle");
			work(60);
			_exit(0);
		}
	}
	while (wait(NULL) > 0)
		continue;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		{"children", children},
		{"coroutine", coroutine},
		{"deep_kernel", deep_kernel},
		{"deep_thread", deep_thread},
		{"exec_from_thread", exec_from_thread},
		{"faults", faults},
		{"half_in_kernel", half_in_kernel},
		{"hop", hop},
		{"in_steps", in_steps},
		{"ping_pong", ping_pong},
		{"service", service},
		{"signal_stack", signal_stack},
		{"spin", spin},
		{"threads", threads},
		{"titles", titles},
		{"untouched_frame", untouched_frame},
	};
	arguments = argv;
	first = argc > 2 ? atol(argv[2]) : 0;
	second = argc > 3 ? atol(argv[3]) : 0;
	for (size_t i = 0; argc > 1 && i < sizeof modes / sizeof modes[0]; i++)
		if (strcmp(argv[1], modes[i].name) == 0) {
			modes[i].run();
			return 0;
		}
	return 2;
}
