// One socket pair joins parent and child: a byte down it releases the child, and an errno comes back
// if exec fails.
#include "os/child.h"

#include "os/job.h"
#include "os/posix/internal.h"
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_runnable(const char *path)
{
	return file_is_regular(path) && access(path, X_OK) == 0;
}

char *child_find_program(const char *name, const char *search_path, int *exit_status, pc_error *error)
{
	struct file_info info;
	bool exists = false;
	if (strchr(name, '/')) {
		if (is_runnable(name))
			return text_copy(name);
		exists = file_info_get(name, &info);
	} else {
		for (const char *at = search_path ? search_path : "/usr/local/bin:/usr/bin:/bin";; at++) {
			AUTO_FREE char *folder = text_copy_n(at, strcspn(at, ":"));
			AUTO_FREE char *path = path_join(*folder ? folder : ".", name);
			if (is_runnable(path))
				return text_copy(path);
			exists |= file_is_regular(path);
			at += strlen(folder);
			if (!*at)
				break;
		}
	}
	*exit_status = exists ? EXIT_CANNOT_RUN : EXIT_NOT_FOUND;
	if (exists)
		error_set(error, "cannot run %s: it is not an executable file; check its permissions", name);
	else if (!strchr(name, '/') && is_runnable(name))
		error_set(error, "cannot run %s: not found in PATH; for the one here, write ./%s", name, name);
	else
		error_set(error, "cannot run %s: not found; check the spelling and PATH", name);
	return NULL;
}

// `shell_arguments` is "sh", the program, then its arguments after the name.
__attribute__((noreturn)) static void run_when_released(int channel, const char *const *arguments,
                                                        const char *const *shell_arguments,
                                                        const char *const *environment)
{
	system_restore_for_child();
	char go;
	ssize_t got;
	do
		got = read(channel, &go, 1);
	while (got < 0 && errno == EINTR);
	if (got != 1)
		_exit(EXIT_CANNOT_RUN);
	execve(shell_arguments[1], (char *const *)arguments, (char *const *)environment);
	if (errno == ENOEXEC && shell_arguments[0]) // a script without #!, as shells run it
		execve("/bin/sh", (char *const *)shell_arguments, (char *const *)environment);
	int reason = errno;
	(void)!write(channel, &reason, sizeof reason);
	_exit(reason == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static bool looks_like_text(const char *path)
{
	SCOPED(file_reader) reader = {0};
	char head[128];
	size_t count;
	pc_error ignored;
	return file_reader_init(&reader, path, &ignored) &&
	       file_reader_read(&reader, head, sizeof head, &count, &ignored) && !memchr(head, 0, count);
}

bool child_create(struct child *child, const char *program, const char *const *arguments,
                  const char *const *environment, pc_error *error)
{
	size_t count = 1;
	while (arguments[count])
		count++;
	AUTO_FREE const char **shell_arguments = NEW_ARRAY(const char *, count + 2);
	memcpy(shell_arguments + 1, arguments, count * sizeof *arguments);
	shell_arguments[0] = looks_like_text(program) ? "sh" : NULL;
	shell_arguments[1] = program;

	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
		return fail(error, "cannot start %s: %s; raise ulimit -n", program, strerror(errno));
	fcntl(ends[0], F_SETFD, FD_CLOEXEC);
	fcntl(ends[1], F_SETFD, FD_CLOEXEC);
	pid_t pid = fork();
	if (pid == 0) {
		close(ends[0]);
		run_when_released(ends[1], arguments, shell_arguments, environment);
	}
	int reason = errno;
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return fail(error, "cannot start %s: %s; raise ulimit -u", program, strerror(reason));
	}
	*child = (struct child){.pid = (uint64_t)pid, .handles = {ends[0]}};
	return true;
}

void child_release(struct child *child)
{
	(void)!write((int)child->handles[0], "", 1); // if it has died already, its status says so
}

void child_abandon(struct child *child)
{
	child_kill(child);
	close((int)child->handles[0]);
	int status;
	while (!child->has_ended && waitpid((pid_t)child->pid, &status, 0) > 0 && WIFSTOPPED(status))
		continue;
	child->has_ended = true;
}

bool child_has_started(const struct child *child)
{
	int reason;
	return recv((int)child->handles[0], &reason, sizeof reason, MSG_DONTWAIT | MSG_PEEK) == 0;
}

void child_follow_suspension(const struct child *child)
{
	// A look first, as the report may be a tracer's. Taking it makes each stop count once.
	siginfo_t info = {0};
	if (waitid(P_PID, (id_t)child->pid, &info, WSTOPPED | WNOHANG | WNOWAIT) != 0 || !info.si_pid ||
	    info.si_code != CLD_STOPPED)
		return;
	waitid(P_PID, (id_t)child->pid, &info, WSTOPPED | WNOHANG);
	job_suspend_with(child->pid);
}

bool child_program_gains_rights(const char *program)
{
	struct stat file;
	return stat(program, &file) == 0 && (((file.st_mode & S_ISUID) && file.st_uid != geteuid()) ||
	                                     ((file.st_mode & S_ISGID) && file.st_gid != getegid()));
}

bool child_has_ended(struct child *child)
{
	if (child->has_ended)
		return true;
	// Only a look: Linux reports a traced child's stops here too, and those are not ours to take.
	siginfo_t info = {0};
	if (waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || !info.si_pid)
		return false;
	if (info.si_code != CLD_EXITED && info.si_code != CLD_KILLED && info.si_code != CLD_DUMPED)
		return false;
	// macOS and FreeBSD give all of exit's argument.
	child->exit_status = (info.si_status & 0xff) + (info.si_code == CLD_EXITED ? 0 : EXIT_SIGNAL_BASE);
	child->has_ended = true;
	return true;
}

bool child_finish(struct child *child, pc_error *error)
{
	waitpid((pid_t)child->pid, NULL, WNOHANG);
	int reason;
	bool started = recv((int)child->handles[0], &reason, sizeof reason, MSG_DONTWAIT) != sizeof reason;
	close((int)child->handles[0]);
	if (started)
		return true;
	if (reason == ENOENT)
		return fail(error,
		            "its interpreter or dynamic loader was not found; check its #! line, or run ldd on it");
	return fail(error, "%s; check that it is a program for this system", strerror(reason));
}

void child_signal(struct child *child, int signal_number)
{
	if (!child->has_ended)
		kill((pid_t)child->pid, signal_number ? signal_number : SIGTERM);
}

void child_kill(struct child *child)
{
	child_signal(child, SIGKILL);
}
