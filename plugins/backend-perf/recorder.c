#include "recorder.h"

#include "buffer_sizes.h"
#include "os/system.h"
#include "reader_priority.h"
#include <errno.h>
#include <unistd.h>

#define ROUND_NS (25 * NS_PER_MS)
// What is running already is unlikely to end soon, and to take the names of its last samples with it.
#define SERVICE_ROUND_NS (50 * NS_PER_MS)
// Where mappings share the samples' ring, a new one does not wake the reader.
#define SHARED_RING_ROUND_NS (5 * NS_PER_MS)
#define SHORTEST_REST_NS NS_PER_MS
#define LONGEST_REST_NS (50 * NS_PER_MS)
#define TICK_NS (100 * NS_PER_MS)
#define SWEEP_NS (2 * NS_PER_SECOND)
#define WAIT_PIECE_NS NS_PER_SECOND

enum {
	LIVE_SAMPLE_SIZE = 512,     // roughly, without its stack
	SAMPLES_PER_READER = 50000, // each second
	MAX_READERS = 16,
	PIECES_PER_WINDOW = 20,
	ROUND_PERIODS = 10,
	MACHINE_REST_PERIODS = 4,
};

// Sleepers' stacks are read from /proc: all of them without privilege, and else those that thinning missed.
struct sleeper_pace {
	uint64_t round_ns, min_age_ns, budget_ns;
};

static struct sleeper_pace sleeper_pace(const struct plan *plan)
{
	if (plan->uses[ROLE_WAITS])
		return (struct sleeper_pace){10 * NS_PER_MS, 5 * NS_PER_MS, 2 * NS_PER_MS};
	return (struct sleeper_pace){2 * NS_PER_MS, 200 * NS_PER_US, 500 * NS_PER_US};
}

// Without its hooks, BPF can still copy stacks.
static void load_bpf(void *context)
{
	struct recorder *recorder = context;
	const pc_host *host = recorder->host;
	const struct plan *plan = &recorder->plan;
	struct bpf_request plain = {(uint64_t)host->option_number(host, "stack_limit"),
	                            (uint64_t)host->option_number(host, "stack_memory")};
	struct bpf_request hooked = {plain.stack_limit, plain.memory_limit,      plan->follows_family,
	                             plan->sums_waits,  plan->reports_arguments, plan->reports_wakes};
	if (hooked.follows_family || hooked.reports_arguments || hooked.reports_wakes)
		recorder->live_stacks = live_stacks_create(&hooked, &recorder->bpf_error);
	recorder->has_hooks = recorder->live_stacks;
	if (!recorder->live_stacks)
		recorder->live_stacks = live_stacks_create(&plain, &recorder->bpf_error);
}

// Probing may wait for an RCU grace period, in which the BPF program can load.
static bool make_plan(struct recorder *recorder, pc_error *error)
{
	struct plan *plan = &recorder->plan;
	const pc_host *host = recorder->host;
	plan_init(plan, host, recorder->recording);
	const char *method = host->option_text(host, "stacks", 0);
	struct thread loader;
	bool is_loading = !text_equal(method, "copy") &&
	                  thread_start(&loader, "load-bpf", load_bpf, recorder, &recorder->bpf_error);
	bool has_plan = plan_probe(plan, error);
	if (is_loading)
		thread_join(&loader);
	if (text_equal(method, "copy"))
		error_set(&recorder->bpf_error, "backend-perf.stacks is set to copy; set it to auto");
	if (!recorder->has_hooks)
		plan->follows_family = plan->sums_waits = plan->reports_arguments = plan->reports_wakes = false;
	if (!plan->follows_family && plan->target != PC_TARGET_MACHINE &&
	    text_equal(host->option_text(host, "timers", 0), "cpu"))
		host->log(host, PC_LOG_WARNING,
		          "using a timer for each thread: one for each CPU needs BPF, the host's PID namespace and "
		          "cpu-clock with the kernel's stacks, and does not go with --cswitch-markers");
	return has_plan;
}

static size_t wanted_ring_size(const struct recorder *recorder)
{
	const struct plan *plan = &recorder->plan;
	uint64_t wanted = (uint64_t)recorder->host->option_number(recorder->host, "buffer_size");
	if (!wanted)
		wanted = sample_ring_size(plan->cpus.count, plan->rate_hz,
		                          recorder->live_stacks ? LIVE_SAMPLE_SIZE : MAX_STACK_COPY,
		                          plan->off_cpu || !plan->is_timed);
	size_t size = (size_t)sysconf(_SC_PAGESIZE);
	while (size < wanted)
		size *= 2;
	return size;
}

static size_t reader_count(const struct recorder *recorder)
{
	size_t count = (size_t)recorder->host->option_number(recorder->host, "readers");
	uint64_t most_samples = recorder->plan.cpus.count * recorder->plan.rate_hz;
	return count
	           ? count
	           : MIN(1 + most_samples / SAMPLES_PER_READER, MIN(recorder->plan.cpus.count / 4, MAX_READERS));
}

static void watch_rings(struct recorder *recorder)
{
	vec_each (cpu, &recorder->rings.cpus)
		vec_push(&recorder->watched, (struct pollfd){cpu->samples.descriptor, POLLIN});
}

bool recorder_start(struct recorder *recorder, const pc_host *host, const pc_recording *recording,
                    pc_error *error)
{
	struct plan *plan = &recorder->plan;
	*recorder = (struct recorder){host, recording};
	if (!make_plan(recorder, error) || !rings_init(&recorder->rings, plan, wanted_ring_size(recorder), error))
		return false;
	size_t ring_size = recorder->rings.cpus.items[0].samples.size;
	uint64_t stack_copy = MIN((uint64_t)host->option_number(host, "stack_limit"), MAX_STACK_COPY);
	plan_assign_roles(plan, recorder->live_stacks ? 0 : (uint32_t)stack_copy, ring_size);
	role_choice_init(&recorder->role_choice, plan, ring_size);
	recorder->streams = (struct streams){plan, &recorder->rings, recorder->live_stacks};
	role_choice_apply(&recorder->role_choice, false, recorder->streams.wanted);
	if (!streams_fit_a_thread(&recorder->streams)) {
		explain_refusal(EMFILE, error);
		return false;
	}
	if (plan->is_per_cpu && !targets_open_machine(recorder, error))
		return false;

	emitter_init(&recorder->emitter, recording->sink, plan, recorder->live_stacks, reader_count(recorder));
	tasks_init(&recorder->tasks, &recorder->emitter, records_end_thread, records_end_process, recorder);
	bool wants_arguments = host->option_number(host, "filter.include_args");
	recorder->tasks.is_eager_for_arguments = wants_arguments && !plan->reports_arguments;
	// Reading arguments is a tenth of the cost on a machine that starts many programs.
	recorder->tasks.skips_arguments = plan->target == PC_TARGET_MACHINE && !wants_arguments;
	recorder->cpu_time.emitter = &recorder->emitter;
	recorder->cpu_time.clocks = &recorder->cpu_clocks;
	recorder->cpu_clocks.tasks = &recorder->tasks;
	recorder->cpu_clocks.start_ns = recorder->emitter.time_ns;
	recorder->waits.tasks = &recorder->tasks;
	captures_init(&recorder->captures, host, recording, &recorder->emitter, recorder->live_stacks);
	recorder->captures.pauses.clocks = &recorder->cpu_clocks;
	recorder->start_ns = recorder->waits.resumed_ns = recorder->emitter.time_ns;
	recorder->next_sweep_ns = recorder->start_ns + SWEEP_NS;
	uint64_t window_ns = (uint64_t)host->option_number(host, "record.every");
	recorder->piece_ns = window_ns ? MIN(window_ns / PIECES_PER_WINDOW, WAIT_PIECE_NS) : WAIT_PIECE_NS;
	watch_rings(recorder);
	if (plan->is_per_cpu && plan->target != PC_TARGET_PROCESSES)
		streams_sync(&recorder->streams, false);
	notes_at_start(recorder);
	reader_priority_raise();
	return true;
}

static void apply_roles(struct recorder *recorder)
{
	role_choice_apply(&recorder->role_choice, recorder->is_paused, recorder->streams.wanted);
	if (recorder->plan.sums_waits)
		streams_set_period(&recorder->streams, ROLE_THINNED_WAITS, recorder->role_choice.thinning);
	streams_sync(&recorder->streams, false);
	cpu_time_forget(&recorder->cpu_time, clock_now_ns());
	recorder->needs_sync = true;
}

static void settle_cpu(void *context, struct task *task)
{
	cpu_time_settle(&((struct recorder *)context)->cpu_time, task);
}

static void collect_if_awake(void *context, struct task *task)
{
	if (task->activity > ACTIVITY_PREEMPTED)
		records_collect_waits(context, task);
}

static void settle_wait(void *context, struct task *task)
{
	waits_settle(&((struct recorder *)context)->waits, task, false);
}

static bool is_due(uint64_t *next_ns, uint64_t now_ns, uint64_t interval_ns)
{
	if (now_ns < *next_ns)
		return false;
	*next_ns = now_ns + interval_ns;
	return true;
}

static void read_with_clocks(struct recorder *recorder)
{
	cpu_clocks_read(&recorder->cpu_clocks);
	records_read(recorder);
	cpu_clocks_compare(&recorder->cpu_clocks, false);
}

static void run_round(struct recorder *recorder)
{
	if (recorder->emitter.time_ns >= recorder->cpu_clocks.due_ns)
		read_with_clocks(recorder);
	else
		records_read(recorder);
	captures_update(&recorder->captures);
	uint64_t now_ns = recorder->emitter.time_ns;
	if (is_due(&recorder->next_tick_ns, now_ns, TICK_NS)) {
		if (!recorder->plan.sees_kernel)
			tasks_each(&recorder->tasks, settle_cpu, recorder);
		if (recorder->needs_sync)
			streams_sync(&recorder->streams, true);
		recorder->needs_sync = false;
	}
	if (recorder->plan.off_cpu && !recorder->is_paused) {
		if (recorder->plan.sums_waits)
			tasks_each(&recorder->tasks, collect_if_awake, recorder);
		if (is_due(&recorder->next_piece_ns, now_ns, recorder->piece_ns))
			tasks_each(&recorder->tasks, settle_wait, recorder);
		struct sleeper_pace pace = sleeper_pace(&recorder->plan);
		waits_read_sleepers(&recorder->waits, pace.min_age_ns, pace.budget_ns);
	}
	if (is_due(&recorder->next_sweep_ns, now_ns, SWEEP_NS))
		tasks_sweep(&recorder->tasks);
	struct role_readings readings = {now_ns, recorder->switch_count, recorder->lost_samples,
	                                 emitter_counts(&recorder->emitter)};
	recorder->found_other_stack = readings.walks.other_stacks > recorder->other_stack_count;
	recorder->other_stack_count = readings.walks.other_stacks;
	if (role_choice_update(&recorder->role_choice, &readings))
		apply_roles(recorder);
}

// Returns whether a target has ended.
static bool close_ended_pidfds(struct recorder *recorder)
{
	size_t before = recorder->pidfd_count;
	struct pollfd *watched = recorder->watched.items;
	for (size_t i = before; i-- > 0;) {
		if (!watched[i].revents)
			continue;
		close(watched[i].fd);
		watched[i] = watched[--recorder->pidfd_count];
		watched[recorder->pidfd_count] = watched[--recorder->watched.count];
	}
	return recorder->pidfd_count < before;
}

// While mappings keep coming, the reader looks after this long instead of waking for each; otherwise 0. A
// program that ends within a period has hardly any samples, so it matters little if its files are gone.
static uint64_t rest_ns(const struct recorder *recorder)
{
	if (!recorder->saw_tasks || recorder->tasks.is_eager_for_arguments)
		return 0;
	uint64_t length_ns = NS_PER_SECOND / recorder->plan.rate_hz;
	length_ns *= recorder->plan.target == PC_TARGET_MACHINE ? MACHINE_REST_PERIODS : 1;
	return MAX(MIN(length_ns, LONGEST_REST_NS), SHORTEST_REST_NS);
}

// A reader that each sample woke would run only between the ticks of a CPU's timer, and its time would
// pass for the program's.
static bool heeds_doorbell(const struct recorder *recorder)
{
	return recorder->live_stacks && !(recorder->plan.follows_family && rest_ns(recorder));
}

// Each round starts with cold caches, so at a low rate they are fewer.
static uint64_t round_length_ns(const struct recorder *recorder)
{
	const struct plan *plan = &recorder->plan;
	uint64_t period_ns = NS_PER_SECOND / plan->rate_hz;
	uint64_t round_ns = plan->is_per_cpu && plan->target != PC_TARGET_LAUNCH ? SERVICE_ROUND_NS : ROUND_NS;
	round_ns = plan->off_cpu ? sleeper_pace(plan).round_ns : MAX(round_ns, period_ns * ROUND_PERIODS);
	if (!recorder->rings.cpus.items[0].tasks.size)
		round_ns = MIN(round_ns, SHARED_RING_ROUND_NS);
	// On a whole machine an interpreter is found by its first sample, and has frames only from then on.
	if (plan->target == PC_TARGET_MACHINE)
		round_ns = MIN(round_ns, MAX(recorder->emitter.time_ns - recorder->start_ns, period_ns));
	// One stack may lead to yet another.
	if (recorder->found_other_stack)
		round_ns = MIN(round_ns, MAX(2 * period_ns, SHORTEST_REST_NS));
	return rest_ns(recorder) ? MIN(round_ns, rest_ns(recorder)) : round_ns;
}

// Returns false when a signal came, or a target ended.
static bool wait_for_records(struct recorder *recorder, uint64_t timeout_ns)
{
	size_t count = recorder->watched.count;
	uint64_t patience_ns = captures_begin_round(&recorder->captures, heeds_doorbell(recorder));
	timeout_ns = MIN(timeout_ns, MIN(patience_ns, round_length_ns(recorder)));
	vec_each (cpu, &recorder->rings.cpus)
		if (cpu->tasks.size && !rest_ns(recorder))
			vec_push(&recorder->watched, (struct pollfd){cpu->tasks.descriptor, POLLIN});
	if (heeds_doorbell(recorder))
		vec_push(&recorder->watched, (struct pollfd){live_stacks_doorbell(recorder->live_stacks), POLLIN});
	struct timespec timeout = {(time_t)(timeout_ns / NS_PER_SECOND), (long)(timeout_ns % NS_PER_SECOND)};
	int ready = ppoll(recorder->watched.items, recorder->watched.count, &timeout, NULL);
	recorder->watched.count = count;
	return ready >= 0 && !close_ended_pidfds(recorder);
}

uint32_t recorder_poll(struct recorder *recorder, uint64_t timeout_ns)
{
	uint64_t deadline_ns = clock_now_ns() + MIN(timeout_ns, NS_PER_SECOND);
	recorder->was_short_of_files |= system_is_short_of_files();
	if (recorder->has_new_targets) {
		recorder->has_new_targets = false;
		captures_update(&recorder->captures);
		streams_sync(&recorder->streams, false);
		recorder->needs_sync = recorder->plan.target == PC_TARGET_PROCESSES;
		if (recorder->plan.target == PC_TARGET_PROCESSES)
			cpu_clocks_attach(&recorder->cpu_clocks);
		read_with_clocks(recorder);
		if (recorder->plan.off_cpu)
			targets_find_sleepers(recorder);
	}
	for (bool goes_on = true; goes_on;) {
		uint64_t now_ns = MIN(clock_now_ns(), deadline_ns);
		goes_on = wait_for_records(recorder, deadline_ns - now_ns);
		run_round(recorder);
		// The core holds the main sink's events until we return, and the shards' wait for those.
		goes_on &= recorder->emitter.time_ns < deadline_ns && !recorder->emitter.shard_count;
	}
	bool is_done = recorder->plan.target == PC_TARGET_PROCESSES && !recorder->pidfd_count &&
	               (recorder->plan.is_per_cpu ? !recorder->tasks.processes.count
	                                          : streams_have_ended(&recorder->streams));
	return is_done ? PC_POLL_DONE : PC_POLL_MORE;
}

static void restart_wait(void *context, struct task *task)
{
	records_collect_waits(context, task);
	task->wait.settled_ns = ((struct recorder *)context)->emitter.time_ns;
	memset(task->wait.stackless_ns, 0, sizeof task->wait.stackless_ns);
}

void recorder_set_paused(struct recorder *recorder, bool is_paused)
{
	if (recorder->is_paused == is_paused)
		return;
	records_read(recorder);
	recorder->waits.resumed_ns = recorder->emitter.time_ns;
	if (recorder->plan.off_cpu)
		tasks_each(&recorder->tasks, is_paused ? settle_wait : restart_wait, recorder);
	recorder->is_paused = recorder->cpu_time.is_paused = recorder->cpu_clocks.is_paused = is_paused;
	cpu_clocks_forget(&recorder->cpu_clocks, clock_now_ns());
	recorder->has_paused = true;
	apply_roles(recorder);
}

void recorder_stop(struct recorder *recorder)
{
	if (recorder->plan.off_cpu) {
		records_read(recorder);
		waits_read_sleepers(&recorder->waits, 0, TICK_NS);
	}
	cpu_clocks_read(&recorder->cpu_clocks);
	records_read(recorder);
	records_count_late_timers(recorder);
	// Or a thread whose end was lost would seem to run on. It takes two sweeps.
	for (int i = 0; i < 2 && recorder->lost_task_records; i++)
		tasks_sweep(&recorder->tasks);
	tasks_each(&recorder->tasks, records_end_thread, recorder);
	cpu_clocks_compare(&recorder->cpu_clocks, true);
	cpu_clocks_end_launch(&recorder->cpu_clocks);
	notes_at_end(recorder);
	emitter_flush(&recorder->emitter);
	reader_priority_restore();
}

void recorder_deinit(struct recorder *recorder)
{
	captures_deinit(&recorder->captures);
	streams_deinit(&recorder->streams);
	rings_deinit(&recorder->rings);
	live_stacks_destroy(recorder->live_stacks);
	for (size_t i = 0; i < recorder->pidfd_count; i++)
		close(recorder->watched.items[i].fd);
	vec_deinit(&recorder->watched);
	map_deinit(&recorder->throttled_ns);
	map_deinit(&recorder->cpu_clocks.unrecorded_children);
	waits_deinit(&recorder->waits);
	tasks_deinit(&recorder->tasks);
	emitter_deinit(&recorder->emitter);
	plan_deinit(&recorder->plan);
	*recorder = (struct recorder){0};
}
