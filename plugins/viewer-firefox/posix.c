#include "system.h"

#include "os/system.h"
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

#ifdef __APPLE__
#define OPENER "open"
#define HAS_DISPLAY() (!system_variable("SSH_CONNECTION"))
#else
#define OPENER "xdg-open"
#define HAS_DISPLAY() (system_variable("DISPLAY") || system_variable("WAYLAND_DISPLAY"))
#endif

enum listen_result socket_listen(const struct sockaddr *address, socklen_t size, MHD_socket *listener,
                                 pc_error *error)
{
	int yes = 1; // to take a port whose last connections are still winding down
	*listener = socket(address->sa_family, SOCK_STREAM, 0);
	if (*listener >= 0 && fcntl(*listener, F_SETFD, FD_CLOEXEC) == 0 &&
	    setsockopt(*listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) == 0 &&
	    bind(*listener, address, size) == 0 && listen(*listener, SOMAXCONN) == 0)
		return LISTEN_DONE;
	int reason = errno;
	if (*listener >= 0)
		close(*listener);
	error_set(error, "%s", strerror(reason));
	return reason == EADDRINUSE ? LISTEN_BUSY : LISTEN_FAILED;
}

void socket_hang_up(MHD_socket connection)
{
	shutdown(connection, SHUT_RDWR);
}

bool desktop_is_present(void)
{
	return HAS_DISPLAY();
}

bool desktop_is_off_limits(void)
{
	return geteuid() == 0 && (getuid() != 0 || system_variable("SUDO_UID") || system_variable("DOAS_USER") ||
	                          system_variable("PKEXEC_UID"));
}

bool desktop_open(const char *url, pc_error *error)
{
	return desktop_start((const char *[]){OPENER, url, NULL}, error);
}

bool desktop_start(const char *const *arguments, pc_error *error)
{
	posix_spawn_file_actions_t files;
	posix_spawn_file_actions_init(&files);
	for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
		posix_spawn_file_actions_addopen(&files, descriptor, "/dev/null", O_RDWR, 0);
	posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	sigset_t ignored_here;
	sigemptyset(&ignored_here);
	sigaddset(&ignored_here, SIGPIPE);
	posix_spawnattr_setsigdefault(&attributes, &ignored_here);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
	pid_t pid;
	int reason = posix_spawnp(&pid, arguments[0], &files, &attributes, (char *const *)arguments,
	                          (char *const *)system_environment());
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	return !reason || fail(error, "cannot run %s: %s", arguments[0], strerror(reason));
}
