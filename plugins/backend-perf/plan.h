// What to ask of the kernel, from what the user wants and what this machine allows.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "perfrec/perfrec.h"
#include <linux/perf_event.h>
#include <profcore/profcore.h>

#if defined(__x86_64__)
#define HOST_ARCH PC_ARCH_X86_64
#elif defined(__aarch64__)
#define HOST_ARCH PC_ARCH_ARM64
#elif defined(__i386__)
#define HOST_ARCH PC_ARCH_X86
#else
#define HOST_ARCH PC_ARCH_ARM
#endif

#define EVENT_NAMES \
	"cpu-clock cycles instructions cache-references cache-misses branches branch-misses page-faults " \
	"minor-faults major-faults"

// Each target, or else the machine, has one perf event per role and CPU. An event's attributes are fixed once
// it is open, so two roles come in pairs, of which one at a time is enabled: see role_choice.h.
enum role {
	ROLE_TASKS,    // forks, exits, names and mappings
	ROLE_SWITCHES, // when a thread gets or leaves a CPU
	ROLE_REPORTS,  // what BPF's hooks tell
	ROLE_SAMPLES,
	ROLE_SMALL_SAMPLES, // with less of the stack or, where BPF copies that, without the frame-pointer chain
	ROLE_WAITS,         // the stack of each thread that leaves a CPU
	ROLE_THINNED_WAITS, // of one in WAIT_THINNING
	ROLE_WAKES,         // the stack of a thread that wakes another through a futex
	ROLE_COUNT,
};

enum {
	// Primes, so as not to fall in step with a program's loop.
	WAIT_THINNING = 31,
	HEAVY_WAIT_THINNING = 251,
	MAX_STACK_COPY = 65528, // the kernel trims it further, to fit a record of 64 KB
};

struct event_kind {
	const char *name;
	uint32_t type, config;
};

struct plan {
	uint32_t target; // pc_target
	const struct event_kind *event;
	bool is_timed; // the event is the CPU clock
	uint64_t rate_hz;
	uint64_t period; // in events or nanoseconds; 0 lets the kernel find one that gives the rate
	bool off_cpu, switch_markers;
	bool times_runs; // by records of switches, where the timers are on threads
	bool sees_kernel;
	bool sees_cgroups;  // a sample can name its control group
	bool counts_losses; // reading an event tells how many of its records were lost
	VEC(int) cpus;
	bool opens_cpus; // we may open events on whole CPUs, and are likely to
	// Those of BPF's hooks that are wanted, and after plan_assign_roles those that are in use.
	bool follows_family, sums_waits, reports_arguments, reports_wakes;
	// plan_assign_roles sets the rest.
	bool is_per_cpu;                       // the events are on CPUs rather than on threads
	uint32_t stack_copy, small_stack_copy; // 0 where BPF does the copying
	bool uses[ROLE_COUNT];
	struct perf_event_attr attrs[ROLE_COUNT];
	struct perfrec_attr layouts[ROLE_COUNT];
};

const struct event_kind *event_kind_named(const char *name);
// Fails where this machine or this user cannot count the event.
bool event_kind_check(const struct event_kind *event, pc_error *error);

// Reads the user's wishes.
void plan_init(struct plan *plan, const pc_host *host, const pc_recording *recording);
// Finds what this machine allows. Fails where perf events are forbidden.
bool plan_probe(struct plan *plan, pc_error *error);
void plan_deinit(struct plan *plan);
// `stack_copy` is the most that the kernel is to copy with a sample.
void plan_assign_roles(struct plan *plan, uint32_t stack_copy, size_t ring_size);

// What all events that share a ring must agree on. It counts nothing, and is disabled.
struct perf_event_attr quiet_attr(void);
// perf_event_open, for whichever kind of core `cpu` is. Gives -1 and errno on failure.
int event_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags);
// 0 if the event can be opened, or else errno.
int event_try(const struct perf_event_attr *attr, int pid, int cpu);
// The cause and the remedy of a failure to open even a quiet event on ourselves.
void explain_refusal(int reason, pc_error *error);
int perf_event_paranoid(void);
