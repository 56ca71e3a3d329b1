#include "sleepers.h"

#include "linux/proc.h"
#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/uio.h>

// The start of glibc's pthread_mutex_t, on every architecture.
struct mutex_head {
	uint32_t futex, count, owner;
};

// The first words of /proc/TID/syscall, for a call of futex.
struct futex_call {
	uint64_t number, address, operation, expected, timeout;
};

static bool read_futex_call(uint32_t pid, uint32_t tid, struct futex_call *call)
{
	SCOPED(buffer) line = {0};
	if (!proc_read(&line, "/proc/%u/task/%u/syscall", pid, tid))
		return false;
	const char *at = buffer_text(&line);
	if (!text_read_number(&at, 10, &call->number) || call->number != SYS_futex)
		return false;
	uint64_t *arguments[] = {&call->address, &call->operation, &call->expected, &call->timeout};
	for (size_t i = 0; i < COUNT_OF(arguments); i++)
		if (*at++ != ' ' || !text_read_number(&at, 16, arguments[i]))
			return false;
	return true;
}

static void read_futex(uint32_t pid, uint32_t tid, struct sleeper *sleeper)
{
	struct futex_call call;
	if (!read_futex_call(pid, tid, &call))
		return;
	sleeper->futex_addr = call.address;
	sleeper->joined_tid = (uint32_t)call.expected;
	sleeper->has_timeout = call.timeout;
	sleeper->is_shared = !(call.operation & FUTEX_PRIVATE_FLAG);
	struct mutex_head head;
	struct iovec ours = {&head, sizeof head};
	struct iovec theirs = {(void *)(uintptr_t)call.address, sizeof head}; // NOLINT(performance-no-int-to-ptr)
	if (process_vm_readv((pid_t)tid, &ours, 1, &theirs, 1, 0) == sizeof head && head.futex)
		sleeper->mutex_owner = head.owner <= FUTEX_TID_MASK ? head.owner : 0;
}

bool sleeper_read(uint64_t pid, uint64_t tid, struct sleeper *sleeper)
{
	char letter = proc_thread_state((uint32_t)pid, (uint32_t)tid);
	const char *state = letter == 'S' || letter == 'I'   ? "sleeping"
	                    : letter == 'D'                  ? "sleeping uninterruptibly"
	                    : letter == 'T' || letter == 't' ? "stopped"
	                                                     : NULL;
	*sleeper = (struct sleeper){state};
	if (state)
		read_futex((uint32_t)pid, (uint32_t)tid, sleeper);
	return state;
}

// Its lines read "[<0>] futex_wait+0x6b/0x110", from the innermost on.
void sleeper_add_kernel_frames(pc_sink *sink, pc_walk *walk)
{
	SCOPED(buffer) text = {0};
	if (!proc_read(&text, "/proc/%" PRIu64 "/task/%" PRIu64 "/stack", walk->pid, walk->tid))
		return;
	// A thread that the backend has paused shows only that pause.
	if (proc_thread_state((uint32_t)walk->pid, (uint32_t)walk->tid) == 't')
		return;
	size_t added_count = 0;
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
		char *name = strstr(line, "] ");
		if (!name || walk->frame_count == walk->frame_capacity)
			break;
		name += 2;
		name[strcspn(name, "+. ")] = '\0';
		pc_frame *place = walk->frames + added_count;
		memmove(place + 1, place, (walk->frame_count++ - added_count++) * sizeof *place);
		*place = pc_named_frame(sink, name, PC_CATEGORY_KERNEL);
	}
}

uint64_t thread_inner_id(uint64_t pid, uint64_t tid)
{
	SCOPED(buffer) status = {0};
	proc_read(&status, "/proc/%" PRIu64 "/task/%" PRIu64 "/status", pid, tid);
	// One id for each namespace, the innermost last.
	const char *at = strstr(buffer_text(&status), "\nNSpid:");
	for (at = at ? at + strlen("\nNSpid:") : ""; *at == '\t';) {
		at++;
		text_read_number(&at, 10, &tid);
	}
	return tid;
}
