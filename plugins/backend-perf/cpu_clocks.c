#include "cpu_clocks.h"

#include <math.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define READING_INTERVAL_NS (100 * NS_PER_MS)
#define THREAD_READING_INTERVAL_NS (20 * NS_PER_MS) // what a thread does after its last reading has no name
#define MIN_SHOWN_NS ((int64_t)(10 * NS_PER_MS))
// The profile may be ahead of a clock by this much before that is put down to a hypervisor.
#define MAX_LEAD_NS ((int64_t)(30 * NS_PER_MS))

enum {
	REST_PER_READING = 200, // so that the readings take half a percent of a CPU, however many tasks there are
	MIN_SHOWN_PERCENT = 2,
	MAX_DISCOUNT_PERCENT = 10,
	MIN_SHOWN_PERIODS = 2,
	MAX_CHANCE_DEVIATIONS = 3,
	// In /proc/PID/stat, counting from 1.
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_CHILDREN_USER_TIME = 16,
	STAT_CHILDREN_SYSTEM_TIME = 17,
	FLAG_EXITING = 4,
};

static const char own_name[] = "[not sampled]", children_name[] = "[not sampled in ended children]";

static bool is_in_use(const struct cpu_clocks *clocks)
{
	const struct plan *plan = clocks->tasks->emitter->plan;
	return plan->is_timed && plan->target != PC_TARGET_MACHINE && !clocks->is_paused;
}

static bool lacks_switches(const struct cpu_clocks *clocks)
{
	const struct plan *plan = clocks->tasks->emitter->plan;
	return !plan->is_per_cpu && !plan->uses[ROLE_SWITCHES];
}

bool cpu_clocks_read_threads(const struct cpu_clocks *clocks)
{
	return lacks_switches(clocks) && !clocks->tasks->emitter->plan->sees_kernel;
}

void cpu_clocks_see_queued(struct cpu_clocks *clocks, struct task *task, uint64_t queued_ns)
{
	clocks->queued_ns += queued_ns - MIN(queued_ns, task->queued_ns);
	task->queued_ns = queued_ns;
}

static int64_t period_of(const struct cpu_clocks *clocks)
{
	return (int64_t)clocks->tasks->emitter->plan->period;
}

static bool is_trusted(const struct cpu_clocks *clocks, const struct clock_account *account)
{
	return account->since_ns > clocks->trusted_ns;
}

static struct clock_account *parent_account(struct cpu_clocks *clocks, uint32_t parent_pid)
{
	if (parent_pid == LAUNCHER_PID)
		return &clocks->launcher;
	struct process *parent = map_pointer(&clocks->tasks->processes, parent_pid);
	return parent_pid && parent ? &parent->clock : NULL;
}

uint64_t cpu_clocks_weigh(struct cpu_clocks *clocks, uint64_t period_ns)
{
	int64_t discount_ns = MIN(clocks->excess_ns, (int64_t)period_ns / 100 * MAX_DISCOUNT_PERCENT);
	clocks->excess_ns -= discount_ns;
	return period_ns - (uint64_t)discount_ns;
}

void cpu_clocks_count(struct cpu_clocks *clocks, struct task *task, int64_t cpu_ns)
{
	clocks->shown_ns += cpu_ns;
	task->clock.own.shown_ns += cpu_ns;
	task->process->clock.own.shown_ns += cpu_ns;
}

void cpu_clocks_count_ended(struct cpu_clocks *clocks, uint32_t pid, uint32_t tid, int64_t cpu_ns)
{
	struct process *process = map_pointer(&clocks->tasks->processes, pid);
	struct clock_account *parent = parent_account(clocks, tasks_parent_of_ended(clocks->tasks, tid));
	clocks->shown_ns += cpu_ns;
	*(process  ? &process->clock.own.shown_ns
	  : parent ? &parent->children.shown_ns
	           : &clocks->orphans_ns) += cpu_ns;
}

static void emit_time(struct cpu_clocks *clocks, uint32_t pid, uint32_t tid, int64_t cpu_ns, const char *name,
                      uint32_t category)
{
	struct emitter *emitter = clocks->tasks->emitter;
	pc_frame frame = pc_named_frame(emitter->sink, name, category);
	pc_sample_event event = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, emitter->time_ns),
	                         .pid = pid,
	                         .tid = tid,
	                         .cpu_ns = cpu_ns,
	                         .frames = &frame,
	                         .frame_count = 1};
	emitter_emit(emitter, &event.header);
}

void cpu_clocks_show(struct cpu_clocks *clocks, struct task *task, int64_t cpu_ns, const char *name,
                     uint32_t category)
{
	emit_time(clocks, task->process->pid, task->tid, cpu_ns, name, category);
	cpu_clocks_count(clocks, task, cpu_ns);
}

static bool read_process_clock(uint32_t pid, int64_t *cpu_ns)
{
	clockid_t clock;
	struct timespec time;
	if (clock_getcpuclockid((pid_t)pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
		return false;
	*cpu_ns = (int64_t)time.tv_sec * (int64_t)NS_PER_SECOND + time.tv_nsec;
	return true;
}

static int64_t clock_tick_ns(void)
{
	return (int64_t)NS_PER_SECOND / sysconf(_SC_CLK_TCK);
}

// Each of the two is rounded down to a clock tick.
static void read_children_clock(uint32_t pid, int64_t *cpu_ns)
{
	uint64_t fields[STAT_CHILDREN_SYSTEM_TIME + 1];
	if (proc_stat_fields(pid, fields, COUNT_OF(fields)))
		*cpu_ns =
			(int64_t)(fields[STAT_CHILDREN_USER_TIME] + fields[STAT_CHILDREN_SYSTEM_TIME]) * clock_tick_ns();
}

static int64_t read_own_children_clock(void)
{
	struct rusage usage = {0};
	getrusage(RUSAGE_CHILDREN, &usage);
	return ((int64_t)usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * (int64_t)NS_PER_SECOND +
	       ((int64_t)usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * (int64_t)NS_PER_US;
}

// When such a child is reaped, its parent's total leaps by time that is not ours to show. So from the
// child's end until it is gone, the profile is taken to have all of that total.
static void watch_unrecorded_children(struct cpu_clocks *clocks)
{
	VEC(uint64_t) done = {0};
	map_each (slot, &clocks->unrecorded_children) {
		struct process *parent = map_pointer(&clocks->tasks->processes, slot->number);
		char state = proc_thread_state((uint32_t)slot->key, (uint32_t)slot->key);
		if (parent && strchr("ZX", state)) { // and 0, for one that is gone
			read_children_clock(parent->pid, &parent->clock.children.read_ns);
			parent->clock.children_have_leapt = true;
		}
		if (!parent || !state)
			vec_push(&done, slot->key);
	}
	vec_each (pid, &done)
		map_remove(&clocks->unrecorded_children, *pid);
	vec_deinit(&done);
}

void cpu_clocks_read(struct cpu_clocks *clocks)
{
	if (!is_in_use(clocks))
		return;
	uint64_t start_ns = clock_now_ns();
	map_each (slot, &clocks->tasks->processes) {
		struct clock_account *account = &((struct process *)slot->pointer)->clock;
		account->was_read = read_process_clock((uint32_t)slot->key, &account->own.read_ns);
		if (account->has_ended_children || !is_trusted(clocks, account))
			read_children_clock((uint32_t)slot->key, &account->children.read_ns);
	}
	watch_unrecorded_children(clocks);
	clocks->due_ns = start_ns + (clock_now_ns() - start_ns) * REST_PER_READING;
}

static int64_t gap_of(const struct clock_reading *reading)
{
	return reading->read_ns - reading->shown_ns;
}

void cpu_clocks_add_pause(struct cpu_clocks *clocks, uint32_t pid, bool was_in_call)
{
	struct process *process = map_pointer(&clocks->tasks->processes, pid);
	if (process)
		pause_cost_add(&process->clock.pauses, period_of(clocks), was_in_call);
}

// Gives what is left of a gap.
static int64_t leave_out_pauses(struct clock_account *account, int64_t gap_ns)
{
	int64_t cost_ns = pause_cost_take(&account->pauses, gap_ns);
	account->own.shown_ns += cost_ns;
	return gap_ns - cost_ns;
}

// Timers and the records of switches run on while a hypervisor has the CPU, but a process's clock does not.
int64_t cpu_clocks_confirm(struct cpu_clocks *clocks, struct task *task, int64_t unsampled_ns)
{
	struct clock_account *account = &task->process->clock;
	if (account->latest_at_ns < clocks->tasks->emitter->time_ns &&
	    read_process_clock(task->process->pid, &account->latest_ns))
		account->latest_at_ns = clock_now_ns();
	if (account->latest_at_ns >= clocks->tasks->emitter->time_ns && is_trusted(clocks, account))
		unsampled_ns = MIN(unsampled_ns, account->latest_ns + account->stolen_ns - account->own.shown_ns);
	int64_t kernel_ns = MAX(leave_out_pauses(account, unsampled_ns), 0);
	pause_cost_see_shown(&account->pauses, kernel_ns);
	return kernel_ns;
}

// Begins an account anew at its last reading. Returns whether it was trusted before.
static bool renew(const struct cpu_clocks *clocks, struct clock_account *account)
{
	if (is_trusted(clocks, account))
		return true;
	if (account->was_read) {
		account->own.shown_ns = account->own.read_ns;
		account->children.shown_ns = account->children.read_ns;
		account->stolen_ns = 0;
		account->since_ns = clocks->tasks->emitter->time_ns;
	}
	return false;
}

// The kernel may hand a running timer from one thread to the next, so only the process's gap is exact.
static void compare_thread(void *context, struct task *task)
{
	struct cpu_clocks *clocks = context;
	struct clock_account *account = &task->clock, *process = &task->process->clock;
	int64_t period_ns = period_of(clocks);
	if (!is_trusted(clocks, process) ||
	    (gap_of(&process->own) < 2 * period_ns && is_trusted(clocks, account)))
		return;
	uint64_t queued_ns;
	account->was_read = proc_thread_times(task->process->pid, task->tid, &account->own.read_ns, &queued_ns);
	if (!account->was_read || !renew(clocks, account))
		return;
	int64_t periods = (MIN(gap_of(&account->own), gap_of(&process->own)) - period_ns) / period_ns;
	if (periods > 0)
		cpu_clocks_show(clocks, task, periods * period_ns, "[kernel]", PC_CATEGORY_KERNEL);
}

static void read_queued_time(void *clocks, struct task *task)
{
	int64_t cpu_ns;
	uint64_t queued_ns;
	if (proc_thread_times(task->process->pid, task->tid, &cpu_ns, &queued_ns))
		cpu_clocks_see_queued(clocks, task, queued_ns);
}

// A timer for each CPU gives a thread more or fewer samples by chance, which later samples may even out.
static bool is_notable(const struct cpu_clocks *clocks, int64_t gap_ns, int64_t shown_ns, bool is_last)
{
	int64_t period_ns = period_of(clocks);
	double chance_ns = MAX_CHANCE_DEVIATIONS * sqrt((double)shown_ns * (double)period_ns);
	return gap_ns >= MAX(MIN_SHOWN_NS, MIN_SHOWN_PERIODS * period_ns) &&
	       gap_ns > shown_ns / 100 * MIN_SHOWN_PERCENT && (is_last || (double)gap_ns > chance_ns);
}

static void show_gap(struct cpu_clocks *clocks, uint32_t pid, struct clock_reading *reading, int64_t gap_ns,
                     const char *name)
{
	if (gap_ns <= 0)
		return;
	emit_time(clocks, pid, pid, gap_ns, name, PC_CATEGORY_OTHER);
	reading->shown_ns += gap_ns;
	clocks->shown_ns += gap_ns;
	clocks->unsampled_ns += gap_ns;
}

static int64_t children_gap(const struct clock_account *account)
{
	return account->knows_children ? gap_of(&account->children) : 0;
}

// Some processes have more samples than time, by chance or as they are not waited for. So that the total
// is not overstated, the others get only their share of the sum of all gaps.
static void show_gaps(struct cpu_clocks *clocks, bool is_last)
{
	int64_t sum_ns = -clocks->orphans_ns, positive_ns = 0;
	map_each (slot, &clocks->tasks->processes) {
		const struct clock_account *account = &((struct process *)slot->pointer)->clock;
		if (!is_trusted(clocks, account))
			continue;
		sum_ns += gap_of(&account->own) + children_gap(account);
		positive_ns += MAX(gap_of(&account->own), 0) + MAX(children_gap(account), 0);
	}
	if (!is_notable(clocks, sum_ns, clocks->shown_ns - clocks->shown_before_ns, is_last))
		return;
	double share = (double)sum_ns / (double)positive_ns;
	map_each (slot, &clocks->tasks->processes) {
		struct process *process = slot->pointer;
		struct clock_account *account = &process->clock;
		if (!is_trusted(clocks, account))
			continue;
		show_gap(clocks, process->pid, &account->own, (int64_t)(share * (double)gap_of(&account->own)),
		         own_name);
		show_gap(clocks, process->pid, &account->children, (int64_t)(share * (double)children_gap(account)),
		         children_name);
	}
	clocks->shown_before_ns = clocks->shown_ns;
}

// Children that nobody waits for never reach their parent's total, so a large excess there proves nothing.
static int64_t find_excess(const struct cpu_clocks *clocks)
{
	int64_t excess_ns = -MAX(clocks->shown_ns / 100, MIN_SHOWN_PERIODS * period_of(clocks));
	map_each (slot, &clocks->tasks->processes) {
		const struct clock_account *account = &((struct process *)slot->pointer)->clock;
		if (!is_trusted(clocks, account))
			continue;
		excess_ns -= gap_of(&account->own);
		int64_t gap_ns = children_gap(account) + (account->has_ended_children ? 2 * clock_tick_ns() : 0);
		if (-gap_ns < account->children.shown_ns / 100 * MAX_DISCOUNT_PERCENT)
			excess_ns -= gap_ns;
	}
	return MAX(excess_ns, 0);
}

void cpu_clocks_compare(struct cpu_clocks *clocks, bool is_last)
{
	if (!is_in_use(clocks))
		return;
	uint64_t start_ns = clock_now_ns();
	map_each (slot, &clocks->tasks->processes) {
		struct clock_account *account = &((struct process *)slot->pointer)->clock;
		if (account->children_have_leapt)
			account->children.shown_ns = account->children.read_ns;
		account->children_have_leapt = false;
		if (!renew(clocks, account) || !account->was_read)
			continue;
		pause_cost_read_faults(&account->pauses, period_of(clocks), (uint32_t)slot->key);
		int64_t lead_ns = -leave_out_pauses(account, gap_of(&account->own));
		account->stolen_ns = MAX(account->stolen_ns, lead_ns - MAX_LEAD_NS);
	}
	if (cpu_clocks_read_threads(clocks))
		tasks_each(clocks->tasks, compare_thread, clocks);
	// Only a program that seems to wait needs this.
	if (lacks_switches(clocks) && (uint64_t)clocks->shown_ns < (start_ns - clocks->start_ns) / 2)
		tasks_each(clocks->tasks, read_queued_time, clocks);
	show_gaps(clocks, is_last);
	clocks->excess_ns = clocks->tasks->emitter->plan->follows_family ? find_excess(clocks) : 0;
	clocks->due_ns =
		MAX(clocks->due_ns + (clock_now_ns() - start_ns) * REST_PER_READING,
	        start_ns + (cpu_clocks_read_threads(clocks) ? THREAD_READING_INTERVAL_NS : READING_INTERVAL_NS));
}

void cpu_clocks_launch(struct cpu_clocks *clocks, struct process *process)
{
	clocks->launched_pid = process->pid;
	clocks->launcher = (struct clock_account){.since_ns = clock_now_ns()};
	clocks->launcher.children.shown_ns = read_own_children_clock();
	read_process_clock(process->pid, &process->clock.own.read_ns);
	process->clock.own.shown_ns = process->clock.own.read_ns;
}

static void note_parent(void *context, uint32_t pid)
{
	struct cpu_clocks *clocks = context;
	struct map *processes = &clocks->tasks->processes;
	uint64_t fields[STAT_PARENT + 1];
	struct process *parent =
		proc_stat_fields(pid, fields, COUNT_OF(fields)) ? map_pointer(processes, fields[STAT_PARENT]) : NULL;
	struct process *child = map_pointer(processes, pid);
	if (parent && child)
		child->parent_pid = parent->pid;
	else if (parent)
		map_insert(&clocks->unrecorded_children, pid)->number = parent->pid;
}

void cpu_clocks_attach(struct cpu_clocks *clocks)
{
	map_each (slot, &clocks->tasks->processes)
		((struct process *)slot->pointer)->clock.knows_children = true;
	proc_each_process(note_parent, clocks);
}

// The kernel takes a process's events away when an exec gives it privilege, and reports that as an exit.
static bool lives_on(uint32_t pid)
{
	uint64_t fields[STAT_FLAGS + 1];
	return proc_stat_fields(pid, fields, COUNT_OF(fields)) && !(fields[STAT_FLAGS] & FLAG_EXITING);
}

void cpu_clocks_end_process(struct cpu_clocks *clocks, struct process *process)
{
	struct clock_account *account = &process->clock, *parent = parent_account(clocks, process->parent_pid);
	bool has_last_reading =
		!clocks->tasks->emitter->plan->is_per_cpu && read_process_clock(process->pid, &account->own.read_ns);
	if (has_last_reading && !clocks->privileged_pid && lives_on(process->pid))
		clocks->privileged_pid = process->pid;
	leave_out_pauses(account, gap_of(&account->own));
	if (has_last_reading && is_in_use(clocks) && is_trusted(clocks, account) &&
	    is_notable(clocks, gap_of(&account->own), account->own.shown_ns, true))
		show_gap(clocks, process->pid, &account->own, gap_of(&account->own), own_name);

	int64_t shown_ns = account->own.shown_ns + account->children.shown_ns;
	if (parent == &clocks->launcher)
		clocks->launched_had_children = account->has_ended_children;
	if (!parent) {
		// It may yet be waited for by a recorded process that adopts orphans.
		clocks->orphans_ns += process->parent_pid ? shown_ns : 0;
		return;
	}
	parent->children.shown_ns += shown_ns;
	parent->has_ended_children = true;
	if (!is_trusted(clocks, account))
		parent->since_ns = 0;
}

void cpu_clocks_end_launch(struct cpu_clocks *clocks)
{
	struct clock_account *account = &clocks->launcher;
	if (!is_in_use(clocks) || !is_trusted(clocks, account) || !account->has_ended_children)
		return;
	account->children.read_ns = read_own_children_clock();
	int64_t gap_ns = gap_of(&account->children) - clocks->orphans_ns;
	if (is_notable(clocks, gap_ns, clocks->shown_ns, true))
		show_gap(clocks, clocks->launched_pid, &account->children, gap_ns,
		         clocks->launched_had_children ? children_name : own_name);
}

void cpu_clocks_forget(struct cpu_clocks *clocks, uint64_t until_ns)
{
	clocks->trusted_ns = MAX(clocks->trusted_ns, until_ns);
	clocks->orphans_ns = clocks->excess_ns = 0;
}
