#include "os/system.h"

#include "os/job.h"
#include "os/posix/internal.h"
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>
#if defined(__APPLE__)
#include <mach-o/dyld.h>
#elif defined(__FreeBSD__)
#include <sys/sysctl.h>
#elif defined(__GLIBC__)
#include <malloc.h>
#endif
#ifdef __linux__
#include <sys/auxv.h>
#endif

extern char **environ;

// The first two only turn into write errors.
static const int caught_signals[] = {SIGPIPE, SIGXFSZ, SIGINT,  SIGTERM, SIGHUP,
                                     SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD};
enum {
	WRITE_SIGNAL_COUNT = 2
};

// Signal handlers can reach only globals, and these settings are the process's own anyway.
static struct {
	struct sigaction actions[COUNT_OF(caught_signals)];
	sigset_t blocked;
	struct rlimit files;
	size_t action_count;
	bool has_files;
} original;
static _Atomic unsigned stop_count, pause_count;
static _Atomic int stop_signal;
static _Atomic bool from_terminal, paused;

void system_init(int *argument_count, char ***arguments)
{
	// With a standard stream closed, the next file opened would take its number and its messages.
	for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
		if (fcntl(stream, F_GETFD) < 0)
			open("/dev/null", O_RDWR | O_CLOEXEC);
	sigprocmask(SIG_SETMASK, NULL, &original.blocked);
	original.has_files = getrlimit(RLIMIT_NOFILE, &original.files) == 0;
}

const char *system_variable(const char *name)
{
	const char *value = getenv(name);
	return value && *value ? value : NULL;
}

const char *const *system_environment(void)
{
	return (const char *const *)environ;
}

char *system_executable_path(void)
{
#if defined(__APPLE__)
	char path[PATH_MAX];
	uint32_t size = sizeof path;
	return _NSGetExecutablePath(path, &size) == 0 ? path_resolve(path) : NULL;
#elif defined(__FreeBSD__)
	char path[PATH_MAX];
	size_t size = sizeof path;
	int query[] = {CTL_KERN, KERN_PROC, KERN_PROC_PATHNAME, -1};
	return sysctl(query, COUNT_OF(query), path, &size, NULL, 0) == 0 ? path_resolve(path) : NULL;
#else
	char *path = path_resolve("/proc/self/exe");
	return path ? path
	            : path_resolve((const char *)getauxval(AT_EXECFN)); // NOLINT(performance-no-int-to-ptr)
#endif
}

char *system_description(void)
{
	struct utsname name;
	return uname(&name) == 0 ? text_format("%s %s %s", name.sysname, name.release, name.machine) : NULL;
}

bool system_random(void *bytes, size_t size)
{
	enum {
		LARGEST_REQUEST = 256
	};
	for (size_t done = 0; done < size; done += LARGEST_REQUEST)
		if (getentropy((char *)bytes + done, MIN(size - done, LARGEST_REQUEST)) != 0)
			return false;
	return true;
}

unsigned system_terminal_width(FILE *stream)
{
	struct winsize size;
	if (!isatty(fileno(stream)))
		return 0;
	return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

void system_trim_memory(void)
{
#ifdef __GLIBC__
	malloc_trim(0);
#endif
}

void system_allow_many_files(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

// Each new descriptor gets the lowest number that is free.
bool system_is_short_of_files(void)
{
	enum {
		RESERVE = 3
	};
	struct rlimit limit;
	return getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < INT_MAX &&
	       fcntl((int)limit.rlim_cur - RESERVE, F_GETFD) >= 0;
}

static void note_signal(int signal_number, siginfo_t *info, void *context)
{
	if (signal_number == SIGUSR1 || signal_number == SIGUSR2) {
		paused = signal_number == SIGUSR1;
		pause_count++;
	} else if (signal_number != SIGCHLD && signal_number != SIGPIPE && signal_number != SIGXFSZ) {
		stop_signal = signal_number;
#ifdef SI_KERNEL
		from_terminal = info->si_code == SI_KERNEL && signal_number != SIGHUP;
#else
		// macOS names the terminal's program as the sender, so a key looks just like kill.
		from_terminal = (signal_number == SIGINT || signal_number == SIGQUIT) && job_is_in_foreground(0);
#endif
		stop_count++;
	}
}

static void catch_first(size_t count)
{
	struct sigaction action = {.sa_sigaction = note_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
	sigset_t caught;
	sigemptyset(&caught);
	for (size_t i = original.action_count; i < count; i++, original.action_count++) {
		sigaction(caught_signals[i], &action, &original.actions[i]);
		sigaddset(&caught, caught_signals[i]);
		if (caught_signals[i] == SIGHUP && original.actions[i].sa_handler == SIG_IGN)
			signal(SIGHUP, SIG_IGN); // nohup
	}
	sigprocmask(SIG_UNBLOCK, &caught, NULL);
}

bool system_load_library(const char *path, pc_error *error)
{
	return dlopen(path, RTLD_NOW | RTLD_LOCAL) || fail(error, "%s", dlerror());
}

void system_survive_failed_writes(void)
{
	catch_first(WRITE_SIGNAL_COUNT);
}

void requests_catch(void)
{
	catch_first(COUNT_OF(caught_signals));
}

struct requests requests_get(void)
{
	return (struct requests){stop_count, stop_signal, from_terminal, pause_count, paused};
}

void system_restore_for_child(void)
{
	for (size_t i = 0; i < original.action_count; i++)
		sigaction(caught_signals[i], &original.actions[i], NULL);
	if (original.action_count)
		sigprocmask(SIG_SETMASK, &original.blocked, NULL);
	if (original.has_files)
		setrlimit(RLIMIT_NOFILE, &original.files);
}
