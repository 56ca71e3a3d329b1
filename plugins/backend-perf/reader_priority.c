#include "reader_priority.h"

#include "base/common.h"
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	RESET_ON_FORK = 1
};

// The kernel's sched_attr, which only recent C libraries declare.
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t slice_ns, deadline_ns, period_ns;
};

// Anyone may ask for a short time slice, with which a thread wakes sooner since Linux 6.12.
static void set_raised(bool is_raised)
{
	struct scheduling now = {0};
	if (syscall(SYS_sched_getattr, 0, &now, sizeof now, 0) != 0 || now.policy != SCHED_OTHER ||
	    (is_raised ? now.nice != 0 : !(now.flags & RESET_ON_FORK)))
		return;
	struct scheduling wanted = {.size = sizeof wanted,
	                            .flags = RESET_ON_FORK,
	                            .nice = is_raised ? PRIO_MIN : 0,
	                            .slice_ns = is_raised ? 500 * NS_PER_US : 0};
	if (syscall(SYS_sched_setattr, 0, &wanted, 0) != 0) {
		wanted.nice = 0;
		syscall(SYS_sched_setattr, 0, &wanted, 0);
	}
}

void reader_priority_raise(void)
{
	set_raised(true);
}

void reader_priority_restore(void)
{
	set_raised(false);
}
