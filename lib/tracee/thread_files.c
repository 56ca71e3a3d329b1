#include "tracee/thread_files.h"

#include "base/hash.h"
#include "linux/proc.h"
#include "tracee/cpu.h"
#include <unistd.h>

static bool read_file(uint64_t pid, uint64_t tid, const char *name, struct buffer *out)
{
	return proc_read(out, "/proc/%" PRIu64 "/task/%" PRIu64 "/%s", pid, tid, name);
}

// The field at `index`, from 0, of those that spaces separate.
static bool read_field(const char *text, size_t index, unsigned base, uint64_t *number)
{
	for (; index && text; index--)
		text = strchr(text + 1, ' ');
	text = text ? text + (*text == ' ') : "";
	return text_read_number(&text, base, number);
}

bool thread_read_clock(uint64_t pid, uint64_t tid, struct buffer *scratch, struct thread_clock *clock)
{
	if (read_file(pid, tid, "schedstat", scratch) &&
	    read_field(buffer_text(scratch), 0, 10, &clock->cpu_ns) &&
	    read_field(buffer_text(scratch), 2, 10, &clock->turn_count) && (clock->turn_count || clock->cpu_ns))
		return true;
	// Without the scheduler's statistics there are only ticks, of 10 ms.
	enum {
		USER_TIME_FIELD = 12
	};
	const char *fields = read_file(pid, tid, "stat", scratch) ? strrchr(buffer_text(scratch), ')') : NULL;
	uint64_t user, kernel;
	if (!fields || !read_field(fields, USER_TIME_FIELD, 10, &user) ||
	    !read_field(fields, USER_TIME_FIELD + 1, 10, &kernel))
		return false;
	*clock = (struct thread_clock){(user + kernel) * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK))};
	return true;
}

bool thread_read_state(uint64_t pid, uint64_t tid, struct buffer *scratch, struct thread_state_line *line)
{
	enum {
		FLAGS_FIELD = 6,
		THREAD_COUNT_FIELD = 17,
		WORKER_FLAGS = 0x10 | 0x4000 // PF_IO_WORKER and PF_USER_WORKER
	};
	// "TID (NAME) STATE ...", where the name may hold anything.
	char *opening = read_file(pid, tid, "stat", scratch) ? strchr(buffer_text(scratch), '(') : NULL;
	char *closing = opening ? strrchr(opening, ')') : NULL;
	if (!closing || !closing[1])
		return false;
	*closing = '\0';
	*line = (struct thread_state_line){opening + 1, closing[2]};
	uint64_t flags = 0;
	read_field(closing + 2, FLAGS_FIELD, 10, &flags);
	read_field(closing + 2, THREAD_COUNT_FIELD, 10, &line->thread_count);
	line->is_kernel_worker = flags & WORKER_FLAGS;
	return true;
}

bool thread_read_sleep(uint64_t pid, uint64_t tid, struct buffer *scratch, pc_walk *walk)
{
	// "NUMBER ARGUMENT... SP PC" with six arguments, "-1 SP PC" outside a call, or "running".
	*walk = (pc_walk){sizeof *walk, cpu_arch, .known = UINT64_C(1) << cpu_stack_register};
	if (!read_file(pid, tid, "syscall", scratch))
		return false;
	size_t first = buffer_text(scratch)[0] == '-' ? 1 : 7;
	return read_field(buffer_text(scratch), first, 16, &walk->registers[cpu_stack_register]) &&
	       read_field(buffer_text(scratch), first + 1, 16, &walk->pc);
}

bool thread_read_sleep_mark(uint64_t pid, uint64_t tid, struct buffer *scratch, struct sleep_mark *mark)
{
	if (!read_file(pid, tid, "syscall", scratch))
		return false;
	mark->call_hash = hash_text(0, buffer_text(scratch));
	if (read_file(pid, tid, "io", scratch))
		mark->call_hash = hash_text(mark->call_hash, buffer_text(scratch));
	return proc_status_number((uint32_t)tid, "voluntary_ctxt_switches", 10, &mark->sleep_count);
}
