#include "sleepers.h"

#include "linux/futex_call.h"
#include "linux/proc.h"
#include <linux/futex.h>

static void read_futex(uint32_t pid, uint32_t tid, struct sleeper *sleeper)
{
	struct futex_call call;
	if (!futex_call_read(pid, tid, &call))
		return;
	sleeper->futex_addr = call.address;
	sleeper->joined_tid = (uint32_t)call.expected;
	sleeper->has_timeout = call.timeout;
	sleeper->is_shared = !(call.operation & FUTEX_PRIVATE_FLAG);
	sleeper->mutex_owner = futex_mutex_owner(tid, call.address);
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
	return proc_inner_tid((uint32_t)pid, (uint32_t)tid);
}
