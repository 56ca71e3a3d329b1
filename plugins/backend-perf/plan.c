#include "plan.h"

#include "linux/proc.h"
#include "os/file.h"
#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
	FORMAT_LOST = 1 << 4, // Linux 6.0
	MAX_CPUS = 1 << 16,
	MAX_CLOCK_RATE_HZ = 100000,
	HIGH_RATE_HZ = 2000,
	CPU_TIMER_DRIFT = 307, // the period is shorter by one part in this many
	MIN_STACK_COPY = 8 * 1024,
	WAIT_STACK_COPY = 32 * 1024,
	SAFE_DELAY_MS = 50, // a ring that lasts this long outlasts the reader's usual delays
};

#define FIRST_PID_NAMESPACE 0xeffffffcU // its inode number, on every kernel

const struct event_kind *event_kind_named(const char *name)
{
	static const struct event_kind kinds[] = {
		{"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
		{"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
		{"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
		{"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
		{"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
		{"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
		{"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
		{"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
		{"minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
		{"major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
	};
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (text_equal(kinds[i].name, name))
			return &kinds[i];
	return &kinds[0];
}

struct perf_event_attr quiet_attr(void)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

// Takes the next range off a list such as "0-3,8".
static bool next_cpu_range(const char **list, uint64_t *first, uint64_t *last)
{
	*list += **list == ',';
	if (!text_read_number(list, 10, first))
		return false;
	*last = *first;
	if (**list == '-') {
		++*list;
		text_read_number(list, 10, last);
	}
	return *last < MAX_CPUS;
}

// A hybrid CPU has a counting unit for each kind of core, which goes in the top half of the config.
static uint64_t hybrid_unit(int cpu)
{
	static const char *const units[] = {"cpu_core", "cpu_atom", "cpu_lowpower"};
	SCOPED(buffer) text = {0};
	for (size_t i = 0; i < COUNT_OF(units); i++) {
		proc_read(&text, "/sys/bus/event_source/devices/%s/cpus", units[i]);
		const char *list = buffer_text(&text);
		for (uint64_t first, last, type; next_cpu_range(&list, &first, &last);)
			if (first <= (uint64_t)cpu && (uint64_t)cpu <= last) {
				proc_read(&text, "/sys/bus/event_source/devices/%s/type", units[i]);
				return text_to_number(buffer_text(&text), 10, &type) ? type << 32 : 0;
			}
	}
	return 0;
}

int event_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags)
{
	struct perf_event_attr own = *attr;
	if (own.type == PERF_TYPE_HARDWARE && cpu >= 0)
		own.config |= hybrid_unit(cpu);
	flags |= PERF_FLAG_FD_CLOEXEC;
	int descriptor = (int)syscall(SYS_perf_event_open, &own, pid, cpu, -1, flags);
	// Apple's counters cannot count inside guests, and must be told not to. Some others refuse that flag.
	if (descriptor < 0 && errno == EOPNOTSUPP && own.type == PERF_TYPE_HARDWARE) {
		own.exclude_guest = 1;
		descriptor = (int)syscall(SYS_perf_event_open, &own, pid, cpu, -1, flags);
	}
	return descriptor;
}

int event_try(const struct perf_event_attr *attr, int pid, int cpu)
{
	int descriptor = event_open(attr, pid, cpu, 0);
	if (descriptor < 0)
		return errno;
	close(descriptor);
	return 0;
}

int perf_event_paranoid(void)
{
	int64_t level = 2;
	proc_read_number("/proc/sys/kernel/perf_event_paranoid", &level);
	return (int)level;
}

void explain_refusal(int reason, pc_error *error)
{
	uint64_t seccomp = 0;
	proc_status_number((uint32_t)getpid(), "Seccomp", 10, &seccomp);
	// Debian and Ubuntu have added the levels above 2, at which CAP_PERFMON is not enough.
	int level = perf_event_paranoid();
	bool is_filtered = seccomp && (reason == EPERM || reason == EACCES || reason == ENOSYS);
	if (reason == EACCES && level > 2)
		error_set(error,
		          "kernel.perf_event_paranoid is %d; to allow perf events, run "
		          "`sudo sysctl kernel.perf_event_paranoid=2`, or run as root or with CAP_SYS_ADMIN",
		          level);
	else if (is_filtered)
		error_set(error, "a seccomp filter forbids perf_event_open; in a container, add --cap-add %s",
		          level > 2 ? "SYS_ADMIN" : "PERFMON");
	else if (reason == EPERM || reason == EACCES)
		error_set(error, "a security policy forbids perf_event_open; run as root, or with CAP_PERFMON");
	else if (reason == EMFILE || reason == ENFILE)
		error_set(error, "too many files are open for perf events; raise ulimit -n");
	else
		error_set(error, "perf_event_open failed (%s); it needs Linux 4.3 or later with CONFIG_PERF_EVENTS",
		          strerror(reason));
}

bool event_kind_check(const struct event_kind *event, pc_error *error)
{
	struct perf_event_attr attr = quiet_attr();
	int reason = event_try(&attr, 0, -1);
	if (reason) {
		explain_refusal(reason, error);
		return fail_within(error, "cannot count %s", event->name);
	}
	attr.type = event->type;
	attr.config = event->config;
	attr.sample_period = 1000000;
	reason = event_try(&attr, 0, -1);
	if (reason)
		return fail(error,
		            "this machine cannot sample %s (%s): virtual machines seldom have hardware counters. "
		            "Leave out --event to sample CPU time, or use --event page-faults",
		            event->name, strerror(reason));
	return true;
}

static void find_cpus(struct plan *plan)
{
	SCOPED(buffer) text = {0};
	if (!proc_read(&text, "/sys/devices/system/cpu/online"))
		buffer_format(&text, "0-%ld", MAX(sysconf(_SC_NPROCESSORS_ONLN), 1) - 1);
	const char *list = buffer_text(&text);
	for (uint64_t cpu, last; next_cpu_range(&list, &cpu, &last);)
		for (; cpu <= last; cpu++)
			vec_push(&plan->cpus, (int)cpu);
}

static uint64_t allowed_rate(uint64_t rate_hz)
{
	int64_t limit = MAX_CLOCK_RATE_HZ;
	proc_read_number("/proc/sys/kernel/perf_event_max_sample_rate", &limit);
	return MAX(MIN(rate_hz, (uint64_t)MIN(limit, MAX_CLOCK_RATE_HZ)), 1);
}

static bool is_in_first_pid_namespace(void)
{
	struct file_info namespace;
	return file_info_get("/proc/self/ns/pid", &namespace) && namespace.inode == FIRST_PID_NAMESPACE;
}

// A timer for each CPU also interrupts other programs. That matters at high rates, and on CPUs that were set
// apart to run without any timer.
static bool wants_cpu_timers(const struct plan *plan, const char *choice)
{
	if (!text_equal(choice, "auto"))
		return text_equal(choice, "cpu");
	SCOPED(buffer) tickless = {0};
	proc_read(&tickless, "/sys/devices/system/cpu/nohz_full");
	return plan->rate_hz <= HIGH_RATE_HZ && !strpbrk(buffer_text(&tickless), "0123456789");
}

void plan_init(struct plan *plan, const pc_host *host, const pc_recording *recording)
{
	*plan = (struct plan){
		.target = recording->target,
		.event = event_kind_named(host->option_text(host, "event", 0)),
		.off_cpu = recording->off_cpu,
		.switch_markers = host->option_number(host, "cswitch_markers"),
		.sees_kernel = host->option_number(host, "kernel"),
	};
	plan->is_timed = plan->event == event_kind_named("cpu-clock");
	plan->rate_hz = allowed_rate(recording->rate_hz);
	plan->period =
		plan->is_timed ? NS_PER_SECOND / plan->rate_hz : (uint64_t)host->option_number(host, "event_period");
	find_cpus(plan);
	plan->times_runs = plan->is_timed && host->option_number(host, "switches");
	bool is_machine = plan->target == PC_TARGET_MACHINE;
	bool has_hooks = is_in_first_pid_namespace() && !text_equal(host->option_text(host, "stacks", 0), "copy");
	plan->follows_family = has_hooks && !is_machine && plan->is_timed && plan->sees_kernel &&
	                       !plan->switch_markers &&
	                       wants_cpu_timers(plan, host->option_text(host, "timers", 0));
	plan->sums_waits = plan->follows_family && plan->off_cpu;
	plan->reports_arguments = (plan->follows_family || (has_hooks && is_machine)) &&
	                          host->option_number(host, "filter.include_args");
	// A hardware counter's interrupt could break into the copy of a waker's stack.
	plan->reports_wakes = (plan->follows_family || (has_hooks && is_machine && plan->is_timed)) &&
	                      plan->off_cpu && host->option_number(host, "wakes");
}

// The first event on a thread in a while waits for an RCU grace period, so none is opened without need.
static int probe(const struct plan *plan, const struct perf_event_attr *attr)
{
	return plan->opens_cpus ? event_try(attr, -1, plan->cpus.items[0]) : event_try(attr, 0, -1);
}

bool plan_probe(struct plan *plan, pc_error *error)
{
	struct perf_event_attr attr = quiet_attr();
	plan->opens_cpus = (plan->follows_family || plan->target == PC_TARGET_MACHINE) && plan->cpus.count &&
	                   !event_try(&attr, -1, plan->cpus.items[0]);
	int reason = probe(plan, &attr);
	if (reason || !plan->cpus.count) {
		explain_refusal(reason, error);
		return false;
	}
	if (plan->target == PC_TARGET_MACHINE && !plan->opens_cpus)
		return fail(error,
		            "recording the whole machine needs root, CAP_PERFMON, or kernel.perf_event_paranoid at 0 "
		            "(it is %d); run profcore with sudo",
		            perf_event_paranoid());
	attr.exclude_kernel = 0;
	plan->sees_kernel = plan->sees_kernel && !probe(plan, &attr);
	attr = quiet_attr();
	attr.read_format = FORMAT_LOST;
	plan->counts_losses = !probe(plan, &attr);
	attr = quiet_attr();
	attr.sample_type |= PERFREC_CGROUP;
	plan->sees_cgroups = !probe(plan, &attr);
	return true;
}

void plan_deinit(struct plan *plan)
{
	vec_deinit(&plan->cpus);
}

static void ask_for_stacks(struct perf_event_attr *attr, const struct plan *plan, uint32_t stack_copy)
{
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER;
	attr->sample_type |= stack_copy ? PERF_SAMPLE_STACK_USER : 0;
	attr->sample_type |= plan->sees_cgroups ? PERFREC_CGROUP : 0;
	attr->sample_regs_user = perfrec_unwind_registers(HOST_ARCH);
	attr->sample_stack_user = stack_copy;
	attr->exclude_kernel = attr->exclude_callchain_kernel = !plan->sees_kernel;
}

static struct perf_event_attr attr_for(const struct plan *plan, enum role role)
{
	struct perf_event_attr attr = quiet_attr();
	attr.inherit = !plan->is_per_cpu;
	attr.read_format = plan->counts_losses ? FORMAT_LOST : 0;
	switch (role) {
	case ROLE_TASKS:
		attr.task = attr.comm = attr.comm_exec = attr.mmap = attr.mmap2 = 1;
		// Each kind of event that a thread has makes its switches dearer. Without a period this takes no
		// samples.
		attr.config = !plan->is_per_cpu && plan->is_timed ? PERF_COUNT_SW_CPU_CLOCK : attr.config;
		break;
	case ROLE_SWITCHES:
		attr.context_switch = 1;
		break;
	case ROLE_WAKES:
		ask_for_stacks(&attr, plan, 0);
		attr.exclude_callchain_kernel = 1;
		__attribute__((fallthrough));
	case ROLE_REPORTS:
		attr.config = PERF_COUNT_SW_BPF_OUTPUT;
		attr.sample_period = 1;
		attr.sample_type |= PERF_SAMPLE_RAW;
		break;
	case ROLE_SAMPLES:
	case ROLE_SMALL_SAMPLES:
		attr.type = plan->event->type;
		attr.config = plan->event->config;
		attr.exclude_idle = plan->is_timed;
		attr.freq = !plan->period;
		attr.sample_period = plan->period ? plan->period : plan->rate_hz;
		// Asked for its period, a software event would ignore a fixed one and report every occurrence.
		attr.sample_type |= plan->period ? 0 : PERF_SAMPLE_PERIOD;
		ask_for_stacks(&attr, plan, role == ROLE_SAMPLES ? plan->stack_copy : plan->small_stack_copy);
		attr.exclude_callchain_user = role == ROLE_SMALL_SAMPLES && !plan->stack_copy;
		break;
	default:
		attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
		attr.sample_period = role == ROLE_WAITS ? 1 : WAIT_THINNING;
		ask_for_stacks(&attr, plan, MIN(plan->stack_copy, WAIT_STACK_COPY));
	}
	return attr;
}

void plan_assign_roles(struct plan *plan, uint32_t stack_copy, size_t ring_size)
{
	plan->is_per_cpu = plan->follows_family || plan->target == PC_TARGET_MACHINE;
	// With a round period, a CPU's timer would stay in step with a program's own, and always hit or always
	// miss the work that follows it.
	if (plan->is_per_cpu && plan->is_timed)
		plan->period -= plan->period / CPU_TIMER_DRIFT;
	// A sample takes up the room of a full copy in the ring, however little of it is stack.
	plan->stack_copy = (uint32_t)MIN(stack_copy, ring_size / 4) & ~7U;
	uint64_t safe_copy = ring_size * 1000 / (plan->rate_hz * SAFE_DELAY_MS);
	safe_copy = MAX(safe_copy, MIN_STACK_COPY) & ~UINT64_C(1023);
	plan->small_stack_copy = safe_copy < plan->stack_copy * 3 / 4 ? (uint32_t)safe_copy : 0;

	plan->uses[ROLE_TASKS] = plan->uses[ROLE_SAMPLES] = true;
	plan->uses[ROLE_SWITCHES] = (plan->times_runs && !plan->is_per_cpu) ||
	                            (plan->off_cpu && !plan->sums_waits) || plan->switch_markers;
	plan->uses[ROLE_REPORTS] = plan->sums_waits || plan->reports_arguments;
	plan->uses[ROLE_WAKES] = plan->reports_wakes;
	plan->uses[ROLE_SMALL_SAMPLES] = stack_copy ? plan->small_stack_copy : plan->rate_hz > HIGH_RATE_HZ;
	plan->uses[ROLE_WAITS] = plan->uses[ROLE_THINNED_WAITS] = plan->off_cpu && plan->sees_kernel;
	for (enum role role = 0; role < ROLE_COUNT; role++) {
		plan->attrs[role] = attr_for(plan, role);
		struct cursor bytes = {.data = (const uint8_t *)&plan->attrs[role], .size = sizeof plan->attrs[role]};
		perfrec_read_attr(&bytes, &plan->layouts[role]);
	}
}
