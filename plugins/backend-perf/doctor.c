#include "doctor.h"

#include "kernel_code.h"
#include "linux/proc.h"
#include <sys/resource.h>
#include <unistd.h>

enum {
	WANTED_LOCKED_KB_PER_CPU = 4096 + 256 + 8
};

static void examine_privilege(pc_finding_fn *report, void *context)
{
	struct perf_event_attr attr = quiet_attr();
	if (event_try(&attr, -1, 0))
		report(context, PC_VERDICT_LIMITED, "the whole machine (-a) cannot be recorded",
		       "run as root, or: sudo sysctl kernel.perf_event_paranoid=0");
	else
		report(context, PC_VERDICT_GOOD, "the whole machine (-a) can be recorded", NULL);
	attr.exclude_kernel = 0;
	int64_t ptrace_scope = 0;
	proc_read_number("/proc/sys/kernel/yama/ptrace_scope", &ptrace_scope);
	if (!event_try(&attr, 0, -1)) {
		if (kernel_code_start())
			report(context, PC_VERDICT_GOOD, "kernel stacks, and the stack of every wait", NULL);
		else
			report(context, PC_VERDICT_LIMITED, "kernel stacks have no names",
			       "run as root, or: sudo sysctl kernel.kptr_restrict=0");
		return;
	}
	report(context, PC_VERDICT_LIMITED, "kernel time has no stacks, and --off-cpu misses the shortest waits",
	       "run as root, or: sudo sysctl kernel.perf_event_paranoid=1");
	if (ptrace_scope)
		report(context, PC_VERDICT_LIMITED,
		       ptrace_scope == 1 ? "--off-cpu gets no stacks with -p" : "--off-cpu gets no stacks",
		       "run as root, or: sudo sysctl kernel.yama.ptrace_scope=0");
}

static void examine_locked_memory(pc_finding_fn *report, void *context)
{
	int64_t free_kb = 0, cpu_count = sysconf(_SC_NPROCESSORS_ONLN);
	proc_read_number("/proc/sys/kernel/perf_event_mlock_kb", &free_kb);
	struct rlimit limit;
	if (!geteuid() || getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ||
	    free_kb + (int64_t)(limit.rlim_cur / 1024) / cpu_count >= WANTED_LOCKED_KB_PER_CPU)
		return;
	AUTO_FREE char *remedy =
		text_format("sudo sysctl kernel.perf_event_mlock_kb=%d", WANTED_LOCKED_KB_PER_CPU);
	report(context, PC_VERDICT_LIMITED, "little memory can be locked, so large stacks may be cut sooner",
	       remedy);
}

void doctor_examine_machine(pc_finding_fn *report, void *context)
{
	pc_error error;
	struct perf_event_attr attr = quiet_attr();
	int reason = event_try(&attr, 0, -1);
	if (reason) {
		explain_refusal(reason, &error);
		report(context, PC_VERDICT_MISSING, "perf events cannot be used", error.message);
		return;
	}
	report(context, PC_VERDICT_GOOD, "perf events can sample your own programs", NULL);
	examine_privilege(report, context);
	struct live_stacks *stacks =
		live_stacks_create(&(struct bpf_request){.stack_limit = COPY_PAGE_SIZE}, &error);
	if (stacks) {
		report(context, PC_VERDICT_GOOD, "BPF copies whole stacks", NULL);
	} else {
		report(context, PC_VERDICT_LIMITED, "stacks over 64 KB are cut, unless they have frame pointers",
		       error.message);
		examine_locked_memory(report, context);
	}
	live_stacks_destroy(stacks);
	if (event_kind_check(event_kind_named("cycles"), &error))
		report(context, PC_VERDICT_GOOD, "hardware counters for --event", NULL);
	else
		report(context, PC_VERDICT_LIMITED, "no hardware counters, so --event has only page faults",
		       "in a virtual machine, have the hypervisor expose the PMU");
}
