// The kernel looks for a pending signal wherever a call sleeps, and between the pages or messages of a long
// one. Calls on regular files look only for a fatal signal, and so are never cut.
#include "tracee/calls.h"

#include "linux/proc.h"
#include "tracee/memory.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

enum {
	LARGEST_TRANSFER = 0x7fff0000, // no call moves more, with any page size
	VECTOR_CALL_NEVER_WAITS = 8,   // RWF_NOWAIT
};
// The numbers of /dev/zero, and of /dev/full, /dev/random and /dev/urandom.
enum {
	MEMORY_DEVICES = 1,
	DEVICE_ZERO = 5,
	DEVICE_FULL = 7,
	DEVICE_URANDOM = 9
};

static char *descriptor_path(pid_t tid, uint64_t descriptor)
{
	return text_format("/proc/%d/fd/%d", tid, (int)descriptor);
}

// All zero if there is no such descriptor.
static struct stat status_of(pid_t tid, uint64_t descriptor)
{
	AUTO_FREE char *path = descriptor_path(tid, descriptor);
	struct stat status;
	return stat(path, &status) == 0 ? status : (struct stat){0};
}

// Others of their kind, such as /dev/kmsg, give one record to a read.
static bool is_endless_device(pid_t tid, uint64_t descriptor)
{
	struct stat status = status_of(tid, descriptor);
	unsigned device = minor(status.st_rdev);
	return S_ISCHR(status.st_mode) && major(status.st_rdev) == MEMORY_DEVICES &&
	       (device == DEVICE_ZERO || (device >= DEVICE_FULL && device <= DEVICE_URANDOM));
}

static bool is_stream(pid_t tid, uint64_t descriptor)
{
	mode_t mode = status_of(tid, descriptor).st_mode;
	return S_ISFIFO(mode) || S_ISSOCK(mode) || S_ISCHR(mode);
}

static bool is_pipe(pid_t tid, uint64_t descriptor)
{
	return S_ISFIFO(status_of(tid, descriptor).st_mode);
}

// Other sockets give one message to a call, whatever MSG_WAITALL says.
static bool is_stream_socket(pid_t tid, uint64_t descriptor)
{
	AUTO_FREE char *path = descriptor_path(tid, descriptor);
	char protocol[32] = "";
	return getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) > 0 &&
	       (strstr(protocol, "TCP") || text_equal(protocol, "UNIX-STREAM"));
}

// False when nothing is left.
static bool shorten(uint64_t *length, uint64_t done)
{
	bool has_rest = done < MIN(*length, LARGEST_TRANSFER);
	*length = MIN(*length, LARGEST_TRANSFER) - done;
	return has_rest;
}

// Moves the buffer and length at `arguments` past what is done.
static bool skip_done(uint64_t *arguments, uint64_t done)
{
	arguments[0] += done;
	return shorten(&arguments[1], done);
}

// Sets the buffer and length at `arguments` to the rest of the first entry that is not done.
static bool skip_done_vector(pid_t tid, uint64_t vector, uint64_t count, uint64_t *arguments, uint64_t done)
{
	for (uint64_t i = 0; i < MIN(count, IOV_MAX) && done < LARGEST_TRANSFER; i++) {
		if (memory_read(tid, vector + i * sizeof(struct iovec), arguments, sizeof(struct iovec)) !=
		    sizeof(struct iovec))
			return false;
		if (done < arguments[1])
			return skip_done(arguments, done);
		done -= arguments[1];
	}
	return false;
}

// Pipes, sockets and terminals take no offset, and endless devices ignore it.
static bool find_rest_of_transfer(pid_t tid, const struct call *call, struct call *rest)
{
	const uint64_t *given = call->arguments;
	uint64_t number = call->number, done = (uint64_t)call->result;
	bool has_flags = number == SYS_preadv2 || number == SYS_pwritev2;
	bool is_plain =
		number == SYS_read || number == SYS_pread64 || number == SYS_write || number == SYS_pwrite64;
	bool writes_on =
		number == SYS_write || number == SYS_writev || (number == SYS_pwritev2 && given[3] == UINT64_MAX);
	bool writes = writes_on || number == SYS_pwrite64 || number == SYS_pwritev || number == SYS_pwritev2;
	rest->number = is_plain ? number : writes ? SYS_write : SYS_read;
	return !(has_flags && (given[5] & VECTOR_CALL_NEVER_WAITS)) &&
	       (is_plain ? skip_done(rest->arguments + 1, done)
	                 : skip_done_vector(tid, given[1], given[2], rest->arguments + 1, done)) &&
	       (writes_on ? is_stream(tid, given[0]) : is_endless_device(tid, given[0]));
}

// The rest is a plain sendto or recvfrom: an address and control data go with the first bytes.
static bool find_rest_of_message(pid_t tid, const struct call *call, struct call *rest)
{
	const uint64_t *given = call->arguments;
	uint64_t done = (uint64_t)call->result;
	bool is_plain = call->number == SYS_sendto || call->number == SYS_recvfrom;
	bool sends = call->number == SYS_sendto || call->number == SYS_sendmsg;
	uint64_t flags = given[is_plain ? 3 : 2];
	*rest = (struct call){sends ? SYS_sendto : SYS_recvfrom,
	                      {given[0], given[1], given[2], flags & ~(uint64_t)MSG_FASTOPEN}};
	struct msghdr message = {0};
	// The kernel counts each call that sends without copying, and the program goes by that count.
	if ((flags & (MSG_OOB | MSG_PEEK | MSG_ZEROCOPY | MSG_ERRQUEUE)) || !(sends || (flags & MSG_WAITALL)) ||
	    (!is_plain && memory_read(tid, given[1], &message, sizeof message) != sizeof message))
		return false;
	return (is_plain ? skip_done(rest->arguments + 1, done)
	                 : skip_done_vector(tid, (uintptr_t)message.msg_iov, message.msg_iovlen,
	                                    rest->arguments + 1, done)) &&
	       (sends || (!message.msg_control && is_stream_socket(tid, given[0])));
}

// On a stream the last message may have gone only in part.
static bool find_rest_of_batch(pid_t tid, const struct call *call, struct call *rest)
{
	const uint64_t *given = call->arguments;
	// recvmmsg counts its timeout down in place.
	struct timespec left = {1};
	if (call->number == SYS_recvmmsg && given[4])
		memory_read(tid, given[4], &left, sizeof left);
	rest->arguments[1] += (uint64_t)call->result * sizeof(struct mmsghdr);
	rest->arguments[2] = MIN((uint32_t)given[2], IOV_MAX);
	return shorten(&rest->arguments[2], (uint64_t)call->result) && (left.tv_sec || left.tv_nsec) &&
	       !(given[3] & (MSG_WAITFORONE | MSG_DONTWAIT | MSG_PEEK)) && !is_stream_socket(tid, given[0]);
}

// A timeout request that expires ends a wait too, however many completions that was for.
static bool ring_may_have_timed_out(pid_t tid, const uint64_t *given)
{
	SCOPED(buffer) about = {0};
	AUTO_FREE char *expired = text_format("res:%d,", -ETIME);
	return (given[3] & RING_IS_REGISTERED) || !proc_read(&about, "/proc/%d/fdinfo/%d", tid, (int)given[0]) ||
	       !strstr(buffer_text(&about), "CQEs:") || strstr(buffer_text(&about), expired);
}

// It returns how many requests it has submitted, whatever became of its wait. A second wait for completions
// that are there returns at once.
static bool find_rest_of_ring_wait(pid_t tid, const struct call *call, struct call *rest)
{
	const uint64_t *given = call->arguments;
	uint32_t wanted_count = (uint32_t)given[2];
	struct ring_extras extras = {0};
	if (!(given[3] & RING_WAITS) || (given[3] & RING_EXTRAS_ARE_REGISTERED) || !wanted_count ||
	    call->result != (uint32_t)given[1] || (!call->result && wanted_count == 1))
		return false;
	if (given[3] & RING_HAS_EXTRAS)
		memory_read(tid, given[4], &extras, sizeof extras);
	rest->arguments[1] = 0;
	return !extras.least_wait_us && (wanted_count == 1 || !ring_may_have_timed_out(tid, given));
}

bool call_find_rest(pid_t tid, const struct call *call, struct call *rest)
{
	const uint64_t *given = call->arguments;
	uint64_t done = (uint64_t)call->result;
	*rest = *call;
	// EINTR says that nothing was done. Only close breaks that rule.
	if (call->result < 0)
		return call->result == -EINTR && call->number != SYS_close;
	if (call->number == CALL_IO_URING_ENTER)
		return find_rest_of_ring_wait(tid, call, rest);
	if (!done)
		return false;
	switch (call->number) {
	case SYS_read:
	case SYS_readv:
	case SYS_pread64:
	case SYS_preadv:
	case SYS_preadv2:
	case SYS_write:
	case SYS_writev:
	case SYS_pwrite64:
	case SYS_pwritev:
	case SYS_pwritev2:
		return find_rest_of_transfer(tid, call, rest);
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_recvfrom:
	case SYS_recvmsg:
		return find_rest_of_message(tid, call, rest);
	case SYS_sendmmsg:
	case SYS_recvmmsg:
		return find_rest_of_batch(tid, call, rest);
	case SYS_getrandom:
		return skip_done(rest->arguments, done);
	case SYS_getdents64:
		return skip_done(rest->arguments + 1, done);
	case SYS_copy_file_range:
		return shorten(&rest->arguments[4], done);
	// These two fill a pipe only as far as it has room, and take from one only what it holds.
	case SYS_sendfile:
		return shorten(&rest->arguments[3], done) && !is_pipe(tid, given[0]);
	case SYS_splice:
		rest->arguments[5] |= SPLICE_F_NONBLOCK;
		return shorten(&rest->arguments[4], done) && !is_pipe(tid, given[2]);
	case SYS_io_getevents:
		rest->arguments[3] += done * sizeof(struct io_event);
		return shorten(&rest->arguments[1], done) && shorten(&rest->arguments[2], done);
	default:
		return false;
	}
}

bool call_made_no_progress(const struct call *call, int64_t result)
{
	return result == -EINTR || (call->number == CALL_IO_URING_ENTER && result == 0);
}

void call_add_result(struct call *call, int64_t result)
{
	call->result = call->result == -EINTR ? result : call->result + MAX(result, 0);
}
