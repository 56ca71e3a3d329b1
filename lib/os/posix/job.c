// A launched program shares our process group, as the two are one job to the shell.
#include "os/job.h"

#include "os/thread.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

// systemd, for one, signals each of a service's processes in turn.
static const uint64_t signal_round_ns = 10 * NS_PER_MS;
enum {
	ANSWER_TIMEOUT_MS = 1000
};

// A shell and not a fork of ours, which `pkill profcore` would reach. It answers each line until a signal
// ends it, and ends by itself when we do.
void witness_start(struct witness *witness)
{
	static char *const arguments[] = {
		"sh", "-c", "trap exit HUP INT QUIT TERM; trap '' USR1 USR2 TSTP; while read line; do echo; done",
		NULL};
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
		return;
	fcntl(ends[0], F_SETFD, FD_CLOEXEC);
	fcntl(ends[1], F_SETFD, FD_CLOEXEC);
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
		posix_spawn_file_actions_adddup2(&actions, ends[1], stream);
	pid_t pid;
	if (posix_spawn(&pid, "/bin/sh", &actions, NULL, arguments, (char *const[]){NULL}) == 0)
		*witness = (struct witness){(uint64_t)pid, ends[0]};
	else
		close(ends[0]);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
}

void witness_stop(struct witness *witness)
{
	if (!witness->pid)
		return;
	// A tracer's wait may have taken it, and then the pid is no longer ours.
	pid_t pid = (pid_t)witness->pid;
	if (waitpid(pid, NULL, WNOHANG) == 0 && kill(pid, SIGKILL) == 0)
		waitpid(pid, NULL, 0);
	close(witness->channel);
	*witness = (struct witness){0};
}

static bool has_ended(const struct witness *witness, int timeout_ms)
{
	struct pollfd answer = {witness->channel, POLLIN};
	while (poll(&answer, 1, timeout_ms) < 0 && errno == EINTR)
		continue;
	char line;
	return answer.revents && read(witness->channel, &line, 1) != 1;
}

static void restart(struct witness *witness)
{
	witness_stop(witness);
	witness_start(witness);
}

void witness_tend(struct witness *witness)
{
	if (witness->pid && has_ended(witness, 0))
		restart(witness);
}

bool witness_got_signal(struct witness *witness)
{
	if (!witness->pid)
		return false;
	clock_sleep(signal_round_ns);
	if (write(witness->channel, "\n", 1) == 1 && !has_ended(witness, ANSWER_TIMEOUT_MS))
		return false;
	restart(witness);
	return true;
}

bool job_includes(uint64_t pid)
{
	return getpgid((pid_t)pid) == getpgrp();
}

bool job_is_in_foreground(uint64_t pid)
{
	int saved_errno = errno, terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	bool is_in_foreground = terminal >= 0 && tcgetpgrp(terminal) == getpgid((pid_t)pid);
	if (terminal >= 0)
		close(terminal);
	errno = saved_errno;
	return is_in_foreground;
}

// SIGTSTP and not SIGSTOP, as the system drops it where there is no shell to resume us.
void job_suspend(void)
{
	sigset_t suspension, old;
	sigemptyset(&suspension);
	sigaddset(&suspension, SIGTSTP);
	// Raised first, or one that is waiting already would make a stop of its own.
	pthread_sigmask(SIG_BLOCK, &suspension, &old);
	raise(SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &suspension, NULL);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
}

static void pass_terminal(pid_t group)
{
	int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (terminal < 0)
		return;
	if (tcgetpgrp(terminal) == getpgrp())
		tcsetpgrp(terminal, group);
	close(terminal);
}

void job_suspend_with(uint64_t pid)
{
	bool had_terminal = job_is_in_foreground(pid);
	if (!had_terminal && !job_is_in_foreground(0))
		return;
	job_suspend();
	// The shell resumes only our group.
	pid_t group = getpgid((pid_t)pid);
	if (group <= 0 || group == getpgrp())
		return;
	if (had_terminal)
		pass_terminal(group);
	killpg(group, SIGCONT);
}
