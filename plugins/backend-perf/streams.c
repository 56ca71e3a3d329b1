#include "streams.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
	SPARE_DESCRIPTORS = 12, // or programs' files could not be opened, and their stacks would be cut
	LAUNCH_DESCRIPTORS = 6, // the core's, until a program has started
};

// The system gives out the lowest descriptor that is free.
static bool leaves_spares(uint64_t descriptor)
{
	struct rlimit limit;
	return getrlimit(RLIMIT_NOFILE, &limit) != 0 || descriptor + SPARE_DESCRIPTORS < limit.rlim_cur;
}

bool streams_fit_a_thread(const struct streams *streams)
{
	uint64_t last = (uint64_t)vec_last(&streams->rings->cpus)->samples.descriptor + LAUNCH_DESCRIPTORS;
	for (enum role role = 0; role < ROLE_COUNT; role++)
		last += streams->plan->uses[role] * streams->rings->cpus.count;
	return leaves_spares(last);
}

static void close_from(struct streams *streams, size_t first)
{
	for (; streams->all.count > first; streams->all.count--) {
		close(vec_last(&streams->all)->descriptor);
		map_remove(&streams->rows, vec_last(&streams->all)->id);
	}
}

static void set_enabled(struct stream *stream, bool is_enabled)
{
	ioctl(stream->descriptor, is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	stream->is_enabled = is_enabled;
}

static int open_one(struct streams *streams, enum role role, const struct cpu_rings *cpu, int target,
                    unsigned long flags)
{
	const struct plan *plan = streams->plan;
	struct perf_event_attr attr = plan->attrs[role];
	attr.enable_on_exec = plan->target == PC_TARGET_LAUNCH && !plan->is_per_cpu && streams->wanted[role];
	struct stream stream = {.descriptor = event_open(&attr, target, cpu->cpu, flags),
	                        .role = role,
	                        .tid = plan->is_per_cpu ? 0 : (uint32_t)target,
	                        .is_enabled = attr.enable_on_exec};
	if (stream.descriptor < 0)
		return errno;
	errno = EMFILE;
	if (!leaves_spares((uint64_t)stream.descriptor) ||
	    ioctl(stream.descriptor, PERF_EVENT_IOC_SET_OUTPUT, rings_for_role(cpu, role)->descriptor) != 0 ||
	    ioctl(stream.descriptor, PERF_EVENT_IOC_ID, &stream.id) != 0 ||
	    (streams->bpf && !live_stacks_connect(streams->bpf, stream.descriptor, role, cpu->cpu))) {
		int reason = errno == ENODEV ? ESRCH : errno; // the thread has just ended
		close(stream.descriptor);
		return reason;
	}
	if (role == ROLE_TASKS && !stream.is_enabled)
		set_enabled(&stream, true);
	map_insert(&streams->rows, stream.id)->number = streams->all.count;
	vec_push(&streams->all, stream);
	return 0;
}

static int open_all(struct streams *streams, int target, unsigned long flags)
{
	size_t first = streams->all.count;
	for (enum role role = 0; role < ROLE_COUNT; role++)
		vec_each (cpu, &streams->rings->cpus) {
			int reason = streams->plan->uses[role] ? open_one(streams, role, cpu, target, flags) : 0;
			if (reason) {
				close_from(streams, first);
				return reason;
			}
		}
	return 0;
}

int streams_open_thread(struct streams *streams, uint32_t tid)
{
	return open_all(streams, (int)tid, 0);
}

int streams_open_machine(struct streams *streams, int cgroup)
{
	return open_all(streams, cgroup, cgroup >= 0 ? PERF_FLAG_PID_CGROUP : 0);
}

void streams_deinit(struct streams *streams)
{
	close_from(streams, 0);
	vec_deinit(&streams->all);
	map_deinit(&streams->rows);
}

void streams_sync(struct streams *streams, bool again)
{
	// Disabling comes first, so that the two roles of a pair never sample at once.
	for (int is_enabled = 0; is_enabled <= 1; is_enabled++)
		vec_each (stream, &streams->all)
			if (streams->wanted[stream->role] == is_enabled &&
			    (stream->is_enabled != is_enabled || (again && stream->role != ROLE_TASKS)))
				set_enabled(stream, is_enabled);
}

void streams_set_period(struct streams *streams, enum role role, uint64_t period)
{
	vec_each (stream, &streams->all)
		if (stream->role == role)
			ioctl(stream->descriptor, PERF_EVENT_IOC_PERIOD, &period);
}

void streams_add_losses(struct streams *streams, uint64_t lost[ROLE_COUNT])
{
	vec_each (stream, &streams->all) {
		struct {
			uint64_t count, lost;
		} totals;
		if (read(stream->descriptor, &totals, sizeof totals) == sizeof totals && totals.lost > stream->lost) {
			lost[stream->role] += totals.lost - stream->lost;
			stream->lost = totals.lost;
		}
	}
}

bool streams_have_ended(const struct streams *streams)
{
	vec_each (stream, &streams->all) {
		struct pollfd watched = {.fd = stream->descriptor};
		if (stream->role == ROLE_TASKS && !(poll(&watched, 1, 0) == 1 && watched.revents & POLLHUP))
			return false;
	}
	return true;
}
