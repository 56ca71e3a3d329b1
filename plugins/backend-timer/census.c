#include "census.h"

#include "linux/proc.h"
#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
	CHILDREN_USER_FIELD = 16 // of /proc/PID/stat; their system time follows
};

uint64_t census_reaped_ns(void)
{
	struct rusage usage = {0};
	getrusage(RUSAGE_CHILDREN, &usage);
	return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_SECOND +
	       (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
}

// 0 for a process that has gone.
static uint64_t cpu_clock_ns(clockid_t clock)
{
	struct timespec time = {0};
	clock_gettime(clock, &time);
	return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static void read_clocks(struct member *member)
{
	clockid_t clock;
	uint64_t own_ns = clock_getcpuclockid((pid_t)member->pid, &clock) == 0 ? cpu_clock_ns(clock) : 0;
	member->own_ns = own_ns ? own_ns : member->own_ns;
	member->has_changed = false;
	SCOPED(buffer) stat = {0};
	const char *start =
		proc_read(&stat, "/proc/%" PRIu64 "/stat", member->pid) ? strchr(buffer_text(&stat), '(') : NULL;
	const char *at = start ? strrchr(start, ')') : NULL;
	if (!at)
		return;
	snprintf(member->kernel_name, sizeof member->kernel_name, "%.*s", (int)(at - start - 1), start + 1);
	for (int field = 2; at && field < CHILDREN_USER_FIELD; field++)
		at = strchr(at + 1, ' ');
	uint64_t user, system;
	if (at && (at++, text_read_number(&at, 10, &user)) && *at++ == ' ' && text_read_number(&at, 10, &system))
		member->children_ns = (user + system) * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

struct search {
	struct family *family;
	struct member *parent;
};

static void add_children_of_thread(void *context, uint32_t tid)
{
	const struct search *search = context;
	SCOPED(buffer) list = {0};
	proc_read(&list, "/proc/%" PRIu64 "/task/%u/children", search->parent->pid, tid);
	uint64_t pid;
	for (const char *at = buffer_text(&list); text_read_number(&at, 10, &pid); at += *at == ' ')
		if (!map_find(&search->family->by_pid, pid))
			family_add(search->family, pid, search->parent);
}

static void find_library(void *context, const struct code_region *region)
{
	*(bool *)context |= text_starts_with(text_file_name(region->path), "libprofcore-timer.so");
}

// A new name without a hello is the only sign of an exec into a program that does not load the library.
static void follow_name(struct member *member)
{
	if (member->has_changed || !*member->kernel_name || text_equal(member->kernel_name, member->checked_name))
		return;
	bool has_library = member->is_followed && member->end_ns;
	if (member->is_followed && !has_library)
		proc_each_code_region((uint32_t)member->pid, find_library, &has_library);
	family_rename(member, member->kernel_name);
	member->is_described = false;
	if (!has_library)
		member->is_followed = member->is_announced = false;
}

static void emit_description(void *context, const pc_event *event)
{
	pc_sink *sink = context;
	sink->emit(sink, event);
}

static void describe(struct family *family, struct member *member)
{
	if (member->is_described || !member->is_announced || member->is_gone || member->end_ns)
		return;
	member->is_described = true;
	proc_scan_name((uint32_t)member->pid, member->checked_name, family->receiver.time_ns, emit_description,
	               family->receiver.sink);
}

// The order matters. A child that a parent's clock counts has then been found gone, and all its ticks read.
uint64_t census_take(struct family *family, bool is_final)
{
	uint64_t before_ns = cpu_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	for (size_t i = 0; i < family->members.count; i++) {
		struct member *member = family->members.items[i];
		read_clocks(member);
		proc_each_thread((uint32_t)member->pid, add_children_of_thread, &(struct search){family, member});
	}
	uint64_t cost_ns = cpu_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
	receiver_read(&family->receiver);
	vec_each (member, &family->members)
		(*member)->is_gone = kill((pid_t)(*member)->pid, 0) != 0 && errno == ESRCH;
	receiver_read(&family->receiver);

	struct member *launched = family->launched;
	uint64_t reaped_ns = launched && launched->is_gone ? census_reaped_ns() - family->reaped_ns : 0;
	if (reaped_ns && reaped_ns > launched->own_ns)
		launched->children_ns = reaped_ns - launched->own_ns;
	vec_each (member, &family->members)
		follow_name(*member);
	family_bury(family);
	vec_each (member, &family->members) {
		family_settle(family, *member, is_final);
		describe(family, *member);
	}
	return cost_ns;
}
