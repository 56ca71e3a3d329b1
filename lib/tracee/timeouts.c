// The kernel keeps the time for poll, select, futex and the sleeps. These are the calls for which it does
// not.
#include "tracee/calls.h"

#include "linux/proc.h"
#include "tracee/memory.h"
#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool take_length(int64_t seconds, int64_t nanoseconds, struct call_timeout *timeout)
{
	timeout->length_ns = (uint64_t)seconds * NS_PER_SECOND + (uint64_t)nanoseconds;
	return seconds >= 0 && seconds < INT32_MAX && nanoseconds >= 0;
}

static bool read_timespec(pid_t tid, uint64_t abs_addr, struct call_timeout *timeout)
{
	struct timespec time;
	return abs_addr && memory_read(tid, abs_addr, &time, sizeof time) == sizeof time &&
	       take_length(time.tv_sec, time.tv_nsec, timeout);
}

// Only the socket itself knows, so this borrows it, which Linux allows from 5.6 on.
static bool read_socket_timeout(pid_t tid, uint64_t descriptor, int option, struct call_timeout *timeout)
{
	// Closing any other kind of file may flush it.
	AUTO_FREE char *path = text_format("/proc/%d/fd/%d", tid, (int)descriptor);
	struct stat status;
	if (stat(path, &status) != 0 || !S_ISSOCK(status.st_mode))
		return false;
	uint64_t pid = 0;
	proc_status_number((uint32_t)tid, "Tgid", 10, &pid);
	int process = (int)syscall(CALL_PIDFD_OPEN, pid, 0);
	if (process < 0)
		return false;
	int borrowed = (int)syscall(CALL_PIDFD_GETFD, process, descriptor, 0);
	close(process);
	if (borrowed < 0)
		return false;
	struct timeval time = {0};
	getsockopt(borrowed, SOL_SOCKET, option, &time, &(socklen_t){sizeof time});
	close(borrowed);
	return take_length(time.tv_sec, time.tv_usec * 1000, timeout) && timeout->length_ns;
}

bool call_read_timeout(pid_t tid, const struct call *call, struct call_timeout *timeout)
{
	const uint64_t *given = call->arguments;
	struct ring_extras extras;
	timeout->result = -EAGAIN;
	switch (call->number) {
#ifdef SYS_epoll_wait
	case SYS_epoll_wait:
#endif
	case SYS_epoll_pwait:
		timeout->result = 0;
		return take_length(0, (int)given[3] * (int64_t)NS_PER_MS, timeout);
	case CALL_EPOLL_PWAIT2:
		timeout->result = 0;
		return read_timespec(tid, given[3], timeout);
	case SYS_io_getevents:
		timeout->result = 0;
		return read_timespec(tid, given[4], timeout);
	case SYS_rt_sigtimedwait:
		return read_timespec(tid, given[2], timeout);
	case SYS_semtimedop:
		return read_timespec(tid, given[3], timeout);
	case CALL_IO_URING_ENTER:
		timeout->result = -ETIME;
		return (given[3] & (RING_HAS_EXTRAS | RING_TIME_IS_ABSOLUTE | RING_EXTRAS_ARE_REGISTERED)) ==
		           RING_HAS_EXTRAS &&
		       memory_read(tid, given[4], &extras, sizeof extras) == sizeof extras &&
		       read_timespec(tid, extras.timeout, timeout);
	case SYS_read:
	case SYS_readv:
	case SYS_accept:
	case SYS_accept4:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_recvmmsg:
		return read_socket_timeout(tid, given[0], SO_RCVTIMEO, timeout);
	case SYS_connect: {
		sa_family_t family = AF_UNSPEC;
		memory_read(tid, given[1], &family, sizeof family);
		timeout->result = family == AF_UNIX ? -EAGAIN : -EINPROGRESS;
		return read_socket_timeout(tid, given[0], SO_SNDTIMEO, timeout);
	}
	case SYS_write:
	case SYS_writev:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
	case SYS_sendfile:
		// Most sockets start the time anew whenever a part has gone.
		return call->result == -EINTR && read_socket_timeout(tid, given[0], SO_SNDTIMEO, timeout);
	default:
		return false;
	}
}
