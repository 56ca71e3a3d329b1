#include "linux/futex_call.h"

#include "linux/proc.h"
#include <linux/futex.h>
#include <sys/syscall.h>

bool futex_call_read(uint32_t pid, uint32_t tid, struct futex_call *call)
{
	SCOPED(buffer) line = {0};
	if (!proc_read(&line, "/proc/%u/task/%u/syscall", pid, tid))
		return false;
	const char *at = buffer_text(&line);
	uint64_t number;
	if (!text_read_number(&at, 10, &number) || number != SYS_futex)
		return false;
	uint64_t *arguments[] = {&call->address, &call->operation, &call->expected, &call->timeout};
	for (size_t i = 0; i < COUNT_OF(arguments); i++)
		if (*at++ != ' ' || !text_read_number(&at, 16, arguments[i]))
			return false;
	return true;
}

uint32_t futex_mutex_owner(uint32_t pid, uint64_t mutex_addr)
{
	// The start of a pthread_mutex_t, on every architecture.
	struct {
		uint32_t futex, count, owner;
	} head;
	bool is_held = proc_read_memory(pid, mutex_addr, &head, sizeof head) && head.futex;
	return is_held && head.owner <= FUTEX_TID_MASK ? head.owner : 0;
}

uint32_t proc_inner_tid(uint32_t pid, uint32_t tid)
{
	SCOPED(buffer) status = {0};
	proc_read(&status, "/proc/%u/task/%u/status", pid, tid);
	// One id for each namespace, the innermost last.
	uint64_t inner_tid = tid;
	const char *at = strstr(buffer_text(&status), "\nNSpid:");
	for (at = at ? at + strlen("\nNSpid:") : ""; *at == '\t';) {
		at++;
		text_read_number(&at, 10, &inner_tid);
	}
	return (uint32_t)inner_tid;
}
