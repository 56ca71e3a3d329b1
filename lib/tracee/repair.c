#include "tracee/repair.h"

#include "linux/proc.h"
#include "tracee/memory.h"
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

// The kernel's own codes for "restart this call", which a tracer sees and a program never does.
enum {
	FIRST_RESTART_CODE = 512,
	LAST_RESTART_CODE = 516
};
// Newer than some headers, and the same on every CPU.
enum {
	CALL_IO_URING_ENTER = 426,
	CALL_EPOLL_PWAIT2 = 441
};
// The numbers of /dev/zero, and of /dev/full, /dev/random and /dev/urandom.
enum {
	MEMORY_DEVICES = 1,
	DEVICE_ZERO = 5,
	DEVICE_FULL = 7,
	DEVICE_URANDOM = 9
};

// Those that signal(7) lists as failing after a stop. Each has done nothing when it gives EINTR.
static bool can_be_made_again(uint64_t number)
{
	static const uint64_t numbers[] = {
#ifdef SYS_epoll_wait
		SYS_epoll_wait,
#endif
		SYS_epoll_pwait, CALL_EPOLL_PWAIT2, SYS_rt_sigtimedwait, SYS_semop,
		SYS_semtimedop,  SYS_io_getevents,  CALL_IO_URING_ENTER, SYS_accept,
		SYS_accept4,     SYS_connect,       SYS_recvfrom,        SYS_recvmsg,
		SYS_recvmmsg,    SYS_sendto,        SYS_sendmsg,         SYS_sendmmsg,
		SYS_read,        SYS_readv,         SYS_write,           SYS_writev,
	};
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		if (numbers[i] == number)
			return true;
	return false;
}

static char *descriptor_path(pid_t tid, uint64_t descriptor)
{
	return text_format("/proc/%d/fd/%d", tid, (int)descriptor);
}

// Others of their kind, such as /dev/kmsg, give one record to a read.
static bool is_endless_device(pid_t tid, uint64_t descriptor)
{
	AUTO_FREE char *path = descriptor_path(tid, descriptor);
	struct stat status;
	if (stat(path, &status) != 0 || !S_ISCHR(status.st_mode) || major(status.st_rdev) != MEMORY_DEVICES)
		return false;
	unsigned device = minor(status.st_rdev);
	return device == DEVICE_ZERO || (device >= DEVICE_FULL && device <= DEVICE_URANDOM);
}

// Other sockets give one message to a call, whatever MSG_WAITALL says.
static bool is_stream_socket(pid_t tid, uint64_t descriptor)
{
	AUTO_FREE char *path = descriptor_path(tid, descriptor);
	char protocol[32] = "";
	return getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) > 0 &&
	       (strstr(protocol, "TCP") || text_equal(protocol, "UNIX-STREAM"));
}

// Moves the buffer and length at `arguments` past what is done. False when nothing is left.
static bool skip_done(uint64_t *arguments, uint64_t done)
{
	bool has_rest = done < arguments[1];
	arguments[0] += done;
	arguments[1] -= done;
	return has_rest;
}

// Sets the buffer and length at `arguments` to the rest of the first entry that is not done.
static bool skip_done_vector(pid_t tid, uint64_t vector, uint64_t count, uint64_t *arguments, uint64_t done)
{
	for (uint64_t i = 0; i < MIN(count, IOV_MAX); i++) {
		if (memory_read(tid, vector + i * sizeof(struct iovec), arguments, sizeof(struct iovec)) !=
		    sizeof(struct iovec))
			return false;
		if (done < arguments[1])
			return skip_done(arguments, done);
		done -= arguments[1];
	}
	return false;
}

// For a call that, left alone, returns only when all its bytes are moved.
static bool next_piece(pid_t tid, const struct call *call, struct call *piece)
{
	const uint64_t *given = call->arguments;
	uint64_t done = (uint64_t)call->result;
	struct msghdr message;
	*piece = *call;
	switch (call->number) {
	case SYS_write:
	case SYS_sendto:
		return skip_done(piece->arguments + 1, done);
	case SYS_read:
		return skip_done(piece->arguments + 1, done) && is_endless_device(tid, given[0]);
	case SYS_recvfrom:
		return (given[3] & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL && !given[4] &&
		       skip_done(piece->arguments + 1, done) && is_stream_socket(tid, given[0]);
	case SYS_getrandom:
		return skip_done(piece->arguments, done);
	case SYS_writev:
		*piece = (struct call){SYS_write, {given[0]}};
		return skip_done_vector(tid, given[1], given[2], piece->arguments + 1, done);
	case SYS_sendmsg:
		*piece = (struct call){SYS_sendto, {given[0], 0, 0, given[2]}};
		return memory_read(tid, given[1], &message, sizeof message) == sizeof message &&
		       skip_done_vector(tid, (uintptr_t)message.msg_iov, message.msg_iovlen, piece->arguments + 1,
		                        done);
	default:
		return false;
	}
}

static bool find_remedy(pid_t tid, const struct call *call, struct call *remedy)
{
	*remedy = *call;
	return call->result == -EINTR ? can_be_made_again(call->number)
	                              : call->result > 0 && next_piece(tid, call, remedy);
}

static bool rewind_if_cut(struct repair *repair, pid_t tid, struct user_regs_struct *registers)
{
	struct call remedy;
	if (!find_remedy(tid, &repair->call, &remedy))
		return false;
	cpu_rewind_to_call(registers, &remedy);
	cpu_write(tid, registers);
	repair->stage = REPAIR_REWOUND;
	return true;
}

void repair_abandon(struct repair *repair, pid_t tid, struct user_regs_struct *registers)
{
	if (repair->stage == REPAIR_NONE)
		return;
	cpu_return_from_call(registers, &repair->call, repair->stage == REPAIR_REWOUND);
	cpu_write(tid, registers);
	repair->stage = REPAIR_NONE;
}

bool repair_needs_tracer(const struct repair *repair)
{
	return repair->stage != REPAIR_NONE && repair->call.result > 0;
}

void repair_at_our_stop(struct repair *repair, pid_t tid, struct user_regs_struct *registers)
{
	if (!cpu_must_watch_calls && repair->stage == REPAIR_NONE && cpu_get_call(registers, &repair->call))
		rewind_if_cut(repair, tid, registers);
}

void repair_at_call_stop(struct repair *repair, pid_t tid, struct user_regs_struct *registers,
                         bool was_interrupted)
{
	struct call seen;
	cpu_get_call(registers, &seen);
	if (cpu_is_entering_call(registers)) {
		repair->stage = repair_needs_tracer(repair) ? REPAIR_IN_PIECE : REPAIR_NONE;
		repair->call = repair->stage == REPAIR_NONE ? seen : repair->call;
		repair->was_interrupted_on_entry = was_interrupted;
		return;
	}
	// An interruption that came just before the call began has cut it too.
	if (repair->stage == REPAIR_NONE) {
		repair->call.result = seen.result;
		was_interrupted |= repair->was_interrupted_on_entry;
		if (seen.number == repair->call.number && (was_interrupted || seen.result == -EINTR))
			rewind_if_cut(repair, tid, registers);
		return;
	}
	bool was_cut =
		seen.result == -EINTR || (seen.result <= -FIRST_RESTART_CODE && seen.result >= -LAST_RESTART_CODE);
	repair->call.result += MAX(seen.result, 0);
	if ((seen.result <= 0 && !was_cut) || !rewind_if_cut(repair, tid, registers))
		repair_abandon(repair, tid, registers);
}

// The kernel drops such a signal at once, but wakes a traced thread for it.
static bool is_ignored(pid_t tid, int signal_number)
{
	uint64_t ignored, caught, bit = UINT64_C(1) << (signal_number - 1);
	bool is_harmless = signal_number == SIGCHLD || signal_number == SIGWINCH || signal_number == SIGURG ||
	                   signal_number == SIGCONT;
	return proc_status_number((uint32_t)tid, "SigIgn", 16, &ignored) &&
	       proc_status_number((uint32_t)tid, "SigCgt", 16, &caught) &&
	       ((ignored & bit) || (is_harmless && !(caught & bit)));
}

void repair_at_signal(struct repair *repair, pid_t tid, struct user_regs_struct *registers, int signal_number)
{
	struct call call, remedy;
	bool was_cut = repair->stage != REPAIR_NONE || (!cpu_must_watch_calls && cpu_get_call(registers, &call) &&
	                                                find_remedy(tid, &call, &remedy));
	if (was_cut && is_ignored(tid, signal_number))
		repair_at_our_stop(repair, tid, registers);
	else if (was_cut)
		repair_abandon(repair, tid, registers);
}
