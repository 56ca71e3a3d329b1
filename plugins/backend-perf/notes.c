#include "recorder.h"

#include "base/text.h"

#include "os/file.h"

#define MIN_JUDGED_RUN_NS (250 * NS_PER_MS)

enum {
	NOTABLE_PERCENT = 5
};

static void emit_metadata(struct recorder *recorder, const char *key, const char *value)
{
	pc_metadata_event event = {PC_EVENT(pc_metadata_event, PC_EVENT_METADATA, recorder->emitter.time_ns), key,
	                           value};
	emitter_emit(&recorder->emitter, &event.header);
}

static unsigned kilobytes(uint32_t size)
{
	return (size + 512) / 1024;
}

static void emit_method(struct recorder *recorder)
{
	const struct plan *plan = &recorder->plan;
	SCOPED(buffer) method = {0};
	buffer_format(&method, "perf events (%s), ", plan->event->name);
	if (recorder->live_stacks)
		buffer_add_text(&method, "live stacks copied by BPF");
	else if (plan->small_stack_copy)
		buffer_format(&method, "stack copies of %u or %u KB", kilobytes(plan->small_stack_copy),
		              kilobytes(plan->stack_copy));
	else
		buffer_format(&method, "stack copies of %u KB", kilobytes(plan->stack_copy));
	emit_metadata(recorder, PC_META_METHOD, buffer_text(&method));
}

// Only the first CPU's entry is read: the whole file is slow to make on a large machine.
static void emit_cpu_model(struct recorder *recorder)
{
	SCOPED(file_reader) reader = {0};
	char text[1024];
	size_t count = 0;
	pc_error ignored;
	if (!file_reader_init(&reader, "/proc/cpuinfo", &ignored) ||
	    !file_reader_read(&reader, text, sizeof text - 1, &count, &ignored))
		return;
	text[count] = 0;
	char *line = strstr(text, "model name"), *model = line ? strstr(line, ": ") : NULL;
	if (!model)
		return;
	model[strcspn(model, "\n")] = 0;
	emit_metadata(recorder, PC_META_CPU, model + 2);
}

void notes_at_start(struct recorder *recorder)
{
	const struct plan *plan = &recorder->plan;
	const pc_host *host = recorder->host;
	emit_method(recorder);
	emit_cpu_model(recorder);
	pc_run_event run = {PC_EVENT(pc_run_event, PC_EVENT_RUN, recorder->emitter.time_ns),
	                    .interval_ns = NS_PER_SECOND / plan->rate_hz,
	                    .default_value = plan->is_timed ? NULL : plan->event->name};
	emitter_emit(&recorder->emitter, &run.header);
	if (plan->rate_hz < recorder->recording->rate_hz)
		emitter_note(&recorder->emitter,
		             "Sampled at %" PRIu64 " Hz, the most that kernel.perf_event_max_sample_rate and the CPU "
		             "clock allow.",
		             plan->rate_hz);
	host->log(host, PC_LOG_DETAIL, "a timer for each %s", plan->is_per_cpu ? "CPU" : "thread");
	if (!recorder->live_stacks)
		host->log(host, PC_LOG_DETAIL, "copying stacks of fixed size: %s", recorder->bpf_error.message);
	host->log(host, PC_LOG_DETAIL, "perf buffers of %zu KB on each of %zu CPUs",
	          recorder->rings.cpus.items[0].samples.size / 1024, plan->cpus.count);
}

static void note_truncation(struct recorder *recorder)
{
	struct emitter *emitter = &recorder->emitter;
	struct walk_counts counts = emitter_counts(emitter);
	enum cut worst = 0;
	for (enum cut cut = 0; cut < CUT_COUNT; cut++)
		if (counts.cuts[cut] > counts.cuts[worst])
			worst = cut;
	if (counts.cuts[worst] < 2 || counts.cuts[worst] < counts.walks / 200)
		return;
	// Files that could not be opened look like code without tables. The core has a note for that.
	if (worst == CUT_IN_CODE && recorder->was_short_of_files)
		return;
	static const char lead[] = "Most truncated stacks", kind[] = "cut-cause";
	size_t stack_limit = (size_t)recorder->host->option_number(recorder->host, "stack_limit");
	size_t live_limit = recorder->live_stacks ? live_stacks_limit(recorder->live_stacks) : stack_limit;
	const char *limit_name = live_limit < stack_limit ? "backend-perf.stack_memory" : "--stack-limit";
	if (worst == CUT_BY_COPY)
		emitter_note_of_kind(
			emitter, kind,
			"%s outgrew the kernel's copy of at most %u KB. Build with -fno-omit-frame-pointer, or let "
			"BPF copy whole stacks (%s).",
			lead, kilobytes(recorder->plan.stack_copy), recorder->bpf_error.message);
	else if (worst == CUT_BY_LIMIT)
		emitter_note_of_kind(emitter, kind, "%s are larger than %zu KB or %d frames. Raise %s.", lead,
		                     MIN(stack_limit, live_limit) / 1024, PC_MAX_FRAMES, limit_name);
	else if (worst == CUT_BY_ROOM)
		emitter_note_of_kind(
			emitter, kind, "%s found the buffer for stacks full. Lower --rate, or raise %s, which sizes it.",
			lead, limit_name);
	else if ((worst == CUT_AT_SIGNAL || worst == CUT_AT_SWITCH) && !recorder->live_stacks)
		emitter_note_of_kind(emitter, kind,
		                     "%s %s, and the kernel copies only the stack in use. Let BPF copy both (%s).",
		                     lead,
		                     worst == CUT_AT_SIGNAL ? "are of a handler that runs on a signal stack"
		                                            : "go on in another stack, as when OCaml calls C",
		                     recorder->bpf_error.message);
	else if (worst == CUT_AT_SIGNAL || worst == CUT_AT_SWITCH)
		emitter_note_of_kind(
			emitter, kind,
			"%s go on in another stack. BPF copies up to %d such stacks for a thread, once a sample "
			"has shown where they are. Record for longer, or use --backend ptrace.",
			lead, COPY_OTHER_STACKS);
	else if (worst == CUT_UNREADABLE)
		emitter_note_of_kind(
			emitter, kind,
			"%s go on in memory that could not be read, as when it is swapped out. Build with "
			"-fno-omit-frame-pointer, or try --backend ptrace.",
			lead);
	else if (text_equal(emitter_worst_code(emitter), "generated code"))
		emitter_note_of_kind(emitter, kind, "%s stop in generated code, which keeps no frame pointers there.",
		                     lead);
	else
		emitter_note_of_kind(
			emitter, kind,
			"%s stop in %s, which has no unwind tables or frame pointers there. Build it with "
			"-fasynchronous-unwind-tables, or have it keep frame pointers.",
			lead, emitter_worst_code(emitter));
}

static int percent(uint64_t part, uint64_t whole)
{
	return whole ? (int)(100.0 * (double)part / (double)whole + 0.5) : 0;
}

static void note_unsampled_time(struct recorder *recorder)
{
	const struct cpu_clocks *clocks = &recorder->cpu_clocks;
	struct emitter *emitter = &recorder->emitter;
	int brief = percent((uint64_t)recorder->cpu_time.shown_brief_ns, (uint64_t)clocks->shown_ns);
	int unsampled = percent((uint64_t)clocks->unsampled_ns, (uint64_t)clocks->shown_ns);
	const char *remedy = recorder->live_stacks
	                         ? "Set backend-perf.timers to cpu, or record the whole machine with -a."
	                         : "As root, a timer for each CPU samples that time too.";
	if (clocks->privileged_pid && !recorder->has_noted_privilege)
		emitter_note_of_kind(emitter, "unobserved",
		                     "Process %u ran a program with more privilege, such as sudo, and the kernel "
		                     "stopped recording it. "
		                     "Use `sudo profcore`, or `sudo profcore -a`.",
		                     clocks->privileged_pid);
	if (brief >= NOTABLE_PERCENT)
		emitter_note(emitter, "%d%% of the CPU time is in threads too brief to sample. %s", brief, remedy);
	if (unsampled < NOTABLE_PERCENT || clocks->privileged_pid || recorder->has_noted_privilege)
		return;
	if (recorder->plan.is_per_cpu)
		emitter_note(emitter,
		             "%d%% of the CPU time was not sampled, as it fell between the timers' ticks. Raise "
		             "--rate, or record for longer.",
		             unsampled);
	else
		emitter_note(emitter,
		             "%d%% of the CPU time was not sampled, as threads and processes ended before their "
		             "timers fired%s. %s",
		             unsampled, cpu_clocks_read_threads(clocks) ? " or spent it in the kernel" : "", remedy);
}

static bool missed_busy_children(const pc_host *host)
{
	void *self;
	const pc_selector *selector = host->find_interface(host, PC_SELECTOR, 0, &self);
	return selector && PC_HAS(pc_selector, selector, missed_work) && selector->missed_work &&
	       selector->missed_work(self);
}

static void note_cpu_time(struct recorder *recorder)
{
	const struct cpu_time *time = &recorder->cpu_time;
	const pc_host *host = recorder->host;
	uint64_t run_ns = recorder->emitter.time_ns - recorder->start_ns;
	uint64_t used_ns = (uint64_t)recorder->cpu_clocks.shown_ns;
	bool is_known = recorder->plan.is_timed && recorder->plan.target != PC_TARGET_MACHINE &&
	                !recorder->has_paused && !recorder->lost_samples && !recorder->lost_switch_records &&
	                !recorder->cpu_clocks.privileged_pid && !recorder->has_noted_privilege;
	if (is_known && !recorder->plan.off_cpu && run_ns > MIN_JUDGED_RUN_NS &&
	    MAX(used_ns, (uint64_t)time->total_ns) + (uint64_t)time->preempted_ns +
	            recorder->cpu_clocks.queued_ns <
	        run_ns / 2 &&
	    !missed_busy_children(host))
		emitter_note_of_kind(
			&recorder->emitter, "mostly-waited",
			"The program mostly waited: it used a CPU for %d%% of the time. Add --off-cpu to see where.",
			percent(used_ns, run_ns));
	if (used_ns && !recorder->plan.sees_kernel && host->option_number(host, "kernel"))
		host->log(host, PC_LOG_INFO,
		          "as root, profcore would add the kernel's stacks, and whole stacks of any depth");
}

static void note_waits(struct recorder *recorder)
{
	const struct waits *waits = &recorder->waits;
	int too_short = percent(waits->too_short_ns, waits->blocked_ns);
	int unreadable = percent(waits->unreadable_ns, waits->blocked_ns);
	if (recorder->role_choice.most_thinning)
		emitter_note(
			&recorder->emitter,
			"Threads switched so often that at times one wait in %u gave its stack. Each thread's total is "
			"exact; its split between stacks is an estimate.",
			recorder->role_choice.most_thinning);
	if (too_short >= NOTABLE_PERCENT && !recorder->plan.uses[ROLE_WAITS])
		emitter_note(
			&recorder->emitter,
			"%d%% of the blocked time is in waits too short to catch a stack. As root, each has one.",
			too_short);
	if (unreadable >= NOTABLE_PERCENT && !recorder->plan.uses[ROLE_WAITS])
		emitter_note(
			&recorder->emitter,
			"%d%% of the blocked time is in threads whose stacks we may not read. Run as root, or `sudo "
			"sysctl kernel.yama.ptrace_scope=0`.",
			unreadable);
}

void notes_at_end(struct recorder *recorder)
{
	note_truncation(recorder);
	note_unsampled_time(recorder);
	note_cpu_time(recorder);
	note_waits(recorder);
	if (recorder->tasks.unreadable_count)
		emitter_note(&recorder->emitter,
		             "The mappings of %" PRIu64
		             " processes may not be read, so their code has no names. Run as "
		             "root, or with CAP_SYS_PTRACE.",
		             recorder->tasks.unreadable_count);
	if (recorder->tasks.missed_arguments && recorder->tasks.is_eager_for_arguments)
		emitter_note(&recorder->emitter,
		             "%" PRIu64 " programs ended before their arguments could be read. As root, with a timer "
		             "for each CPU, none is missed.",
		             recorder->tasks.missed_arguments);
	if (recorder->lost_task_records)
		emitter_note(&recorder->emitter,
		             "The kernel lost %" PRIu64
		             " records of threads and mappings, so code from that time may lack names, or be named "
		             "for a library that later took its place. Raise ulimit -l, or run as root.",
		             recorder->lost_task_records);
	if (recorder->lost_switch_records && (recorder->plan.off_cpu || !recorder->plan.sees_kernel))
		emitter_note(&recorder->emitter,
		             "The kernel lost %" PRIu64
		             " context-switch records, so time in waits and in the kernel is "
		             "inexact. Raise ulimit -l or backend-perf.buffer_size.",
		             recorder->lost_switch_records);
}
