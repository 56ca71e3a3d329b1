#include "cpu_time.h"

enum {
	// Brief threads get samples of their own once they add up to this many periods, and this percentage.
	MIN_BRIEF_PERIODS = 20,
	MIN_BRIEF_PERCENT = 5,
};

static bool is_accounted(const struct cpu_time *time)
{
	const struct plan *plan = time->emitter->plan;
	return plan->is_timed && !plan->is_per_cpu && plan->uses[ROLE_SWITCHES] && !time->is_paused;
}

static void add_unsampled(struct cpu_time *time, struct task *task, int64_t amount_ns)
{
	task->cpu.unsampled_ns += amount_ns;
	time->unsampled_ns += amount_ns;
}

static void add_run(struct cpu_time *time, struct task *task)
{
	struct cpu_account *account = &task->cpu;
	bool has_run = task->activity == ACTIVITY_RUNNING && is_accounted(time);
	int64_t run_ns = has_run ? (int64_t)(time->emitter->time_ns - account->settled_ns) : 0;
	time->total_ns += run_ns;
	if (account->settled_ns <= time->trusted_ns)
		account->unsampled_ns = 0;
	else
		add_unsampled(time, task, run_ns);
	account->settled_ns = time->emitter->time_ns;
}

// The excess includes time that a hypervisor took. Where the kernel is sampled too, it is nothing else.
static void take_excess(struct cpu_time *time, struct task *task)
{
	const struct plan *plan = time->emitter->plan;
	int64_t period_ns = (int64_t)plan->period;
	int64_t excess_ns = task->cpu.unsampled_ns - period_ns * MAX(__builtin_popcountll(task->cpu.cpus), 1);
	excess_ns = MIN(excess_ns, time->unsampled_ns);
	if (!is_accounted(time) || excess_ns < period_ns)
		return;
	excess_ns -= excess_ns % period_ns;
	add_unsampled(time, task, -excess_ns);
	int64_t kernel_ns = plan->sees_kernel ? 0 : cpu_clocks_confirm(time->clocks, task, excess_ns);
	if (kernel_ns)
		cpu_clocks_show(time->clocks, task, kernel_ns, "[kernel]", PC_CATEGORY_KERNEL);
}

void cpu_time_settle(struct cpu_time *time, struct task *task)
{
	add_run(time, task);
	take_excess(time, task);
}

void cpu_time_start_run(struct cpu_time *time, struct task *task, uint32_t cpu)
{
	if (task->cpu.settled_ns <= time->trusted_ns)
		task->cpu.unsampled_ns = 0;
	task->cpu.settled_ns = time->emitter->time_ns;
	task->cpu.cpus |= UINT64_C(1) << cpu % 64;
}

void cpu_time_add_sample(struct cpu_time *time, struct task *task, uint32_t cpu)
{
	if (!is_accounted(time))
		return;
	task->cpu.cpus |= UINT64_C(1) << cpu % 64;
	if (task->cpu.settled_ns > time->trusted_ns)
		add_unsampled(time, task, -(int64_t)time->emitter->plan->period);
	cpu_time_settle(time, task);
}

void cpu_time_end_thread(struct cpu_time *time, struct task *task)
{
	cpu_time_settle(time, task);
	time->brief_ns += task->cpu.unsampled_ns;
	time->shows_brief |= time->brief_ns > (int64_t)time->emitter->plan->period * MIN_BRIEF_PERIODS &&
	                     time->brief_ns > time->total_ns / 100 * MIN_BRIEF_PERCENT;
	int64_t shown_ns = MIN(task->cpu.unsampled_ns, time->unsampled_ns);
	if (!time->shows_brief || shown_ns <= 0 || !is_accounted(time))
		return;
	add_unsampled(time, task, -shown_ns);
	time->shown_brief_ns += shown_ns;
	cpu_clocks_show(time->clocks, task, shown_ns, "[too brief to sample]", PC_CATEGORY_OTHER);
}

void cpu_time_forget(struct cpu_time *time, uint64_t until_ns)
{
	time->trusted_ns = MAX(time->trusted_ns, until_ns);
	time->unsampled_ns = 0;
}
