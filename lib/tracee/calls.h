// What each system call leaves undone when a stop cuts it short, and how long it meant to wait.
#pragma once

#include "tracee/cpu.h"

// For a call that has returned: finds the call that would finish its work, which is the same one if it has
// done nothing. False when it is complete, or when going on might do what the program did not ask for.
bool call_find_rest(pid_t tid, const struct call *call, struct call *rest);
// Whether this result may mean that the call was cut before it got any further.
bool call_made_no_progress(const struct call *call, int64_t result);
// Takes in what a call for its rest has returned.
void call_add_result(struct call *call, int64_t result);

struct call_timeout {
	uint64_t length_ns;
	int64_t result; // of a call that has done nothing by then
};

// False unless the call has a timeout that begins anew when the call is made again.
bool call_read_timeout(pid_t tid, const struct call *call, struct call_timeout *timeout);

// Newer than some headers, and the same on every CPU.
enum {
	CALL_IO_URING_ENTER = 426,
	CALL_PIDFD_OPEN = 434,
	CALL_PIDFD_GETFD = 438,
	CALL_EPOLL_PWAIT2 = 441
};

enum ring_flags {
	RING_WAITS = 1 << 0,
	RING_HAS_EXTRAS = 1 << 3,
	RING_IS_REGISTERED = 1 << 4,
	RING_TIME_IS_ABSOLUTE = 1 << 5,
	RING_EXTRAS_ARE_REGISTERED = 1 << 6,
};

// What io_uring_enter's fifth argument points to.
struct ring_extras {
	uint64_t signal_mask;
	uint32_t signal_mask_size, least_wait_us;
	uint64_t timeout;
};
