// Gives each thread its timer, from its start to its end.
#include "preload/machine.h"
#include "ticks.h"
#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <time.h>

enum {
	MOST_THREADS = 1 << 16
};

const char preload_variable[] = "PROFCORE_TIMER";

// A forked child finds them all free, as it has none of the timers.
static struct seat *seats;
static pthread_key_t seat_key;
static bool is_ticking;

static void start(void);

// The heap's library calls this too, perhaps before our constructor.
EXPORTED void profcore_timer_join(void);
void profcore_timer_join(void)
{
	static bool has_tried;
	if (!has_tried && preload_attach())
		seats = preload_unshared_memory(MOST_THREADS * sizeof *seats);
	has_tried = true;
	preload_join();
}

static struct seat *take_seat(void)
{
	for (size_t i = 0; is_ticking && preload_sender() && !preload_channel->is_closed && i < MOST_THREADS; i++)
		if (!seats[i].is_taken && !atomic_exchange(&seats[i].is_taken, true))
			return &seats[i];
	return NULL;
}

static void begin_thread(struct seat *seat)
{
	if (pthread_setspecific(seat_key, seat) == 0 && seat)
		ticks_start(seat);
}

static void end_thread(void *value)
{
	struct seat *seat = value;
	if (!preload_is_own_process())
		return;
	ticks_stop(seat);
	seat->is_taken = false;
	char name[16] = "";
	SYSTEM_CALL(SYS_prctl, PR_GET_NAME, (long)name);
	struct letter letter = {
		.message = {.type = MESSAGE_THREAD_END, .cpu_ns = preload_clock_ns(CLOCK_THREAD_CPUTIME_ID)}};
	letter_add(&letter, name, sizeof name);
	letter_send(&letter);
}

// Ends in a jump, and so leaves no frame in the thread's stacks.
static void *run_thread(void *value)
{
	struct seat *seat = value;
	begin_thread(seat);
	return seat->run(seat->argument);
}

// The C library installs its own handler when the first thread starts, or is cancelled.
static int after_creation(struct seat *seat, int failure)
{
	if (is_ticking)
		ticks_listen();
	if (failure && seat)
		seat->is_taken = false;
	return failure;
}

static struct seat *seat_for(void *(**run)(void *), void **argument)
{
	struct seat *seat = take_seat();
	if (!seat)
		return NULL;
	seat->run = *run;
	seat->argument = *argument;
	*run = run_thread;
	*argument = seat;
	return seat;
}

EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                            void *argument)
{
	static void *_Atomic cache;
	__typeof__(pthread_create) *next = preload_next(&cache, "pthread_create");
	start();
	struct seat *seat = seat_for(&run, &argument);
	return after_creation(seat, next(thread, attributes, run, argument));
}

// C11's threads return an int, which passes through run_thread in the same register.
EXPORTED int thrd_create(void *thread, void *(*run)(void *), void *argument);
int thrd_create(void *thread, void *(*run)(void *), void *argument)
{
	static void *_Atomic cache;
	__typeof__(thrd_create) *next = preload_next(&cache, "thrd_create");
	start();
	struct seat *seat = seat_for(&run, &argument);
	return after_creation(seat, next(thread, run, argument));
}

EXPORTED int pthread_cancel(pthread_t thread)
{
	static void *_Atomic cache;
	__typeof__(pthread_cancel) *next = preload_next(&cache, "pthread_cancel");
	return after_creation(NULL, next(thread));
}

// A filter may not even allow the return from a signal's handler.
void preload_before_confinement(void)
{
	for (size_t i = 0; seats && i < MOST_THREADS; i++)
		ticks_stop(&seats[i]);
}

static void begin_child(void)
{
	profcore_timer_join();
	begin_thread(take_seat());
}

// Other libraries' constructors run before ours, and may start threads.
__attribute__((constructor)) static void start(void)
{
	static bool has_tried;
	if (has_tried)
		return;
	has_tried = true;
	int saved_errno = errno;
	profcore_timer_join();
	is_ticking = seats && preload_sender() && pthread_key_create(&seat_key, end_thread) == 0;
	if (is_ticking) {
		ticks_listen();
		preload_on_fork(begin_child);
		begin_thread(take_seat());
	}
	errno = saved_errno;
}

__attribute__((destructor)) static void say_goodbye(void)
{
	if (preload_is_own_process())
		letter_send(&(struct letter){
			.message = {.type = MESSAGE_GOODBYE, .cpu_ns = preload_clock_ns(CLOCK_PROCESS_CPUTIME_ID)}});
}

// The way that forked children leave, which runs no destructor.
EXPORTED __attribute__((noreturn)) void _exit(int status);
void _exit(int status)
{
	say_goodbye();
	for (;;)
		SYSTEM_CALL(SYS_exit_group, status);
}
