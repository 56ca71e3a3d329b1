// Beside the recording: switches runtimes' logs on, follows them, and says what is missing.
#include "importing/importing.h"
#include "plugin.h"
#include <profcore/runtime.h>

enum {
	// The core's open window, those that may wait, and the one that is being written.
	UNWRITTEN_WINDOWS = 10,
	SWEEPS_PER_KEEP = 8,
	MOST_REFUSALS = 64
};

// The core names a window's code only as it writes it, and does not say when it is done with a process.
static uint64_t time_to_keep(const pc_host *host)
{
	uint64_t every_ns = (uint64_t)host->option_number(host, "record.every");
	if (!every_ns || every_ns > INT64_MAX / UNWRITTEN_WINDOWS)
		return 0;
	return every_ns * UNWRITTEN_WINDOWS + (uint64_t)host->option_number(host, "grace");
}

static bool start(void *self, const pc_recording *recording)
{
	struct plugin *plugin = self;
	struct processes *processes = &plugin->processes;
	const pc_host *host = processes->host;
	plugin->sink = recording->sink;
	plugin->wants_markers = host->option_number(host, "markers");
	plugin->has_readers =
		recording->target != PC_TARGET_FILE && host->option_number(host, "stage-runtimes.runtimes");
	plugin->keep_ns = time_to_keep(host);
	LOCKED(&processes->mutex);
	processes->is_live = recording->target != PC_TARGET_FILE;
	plugin->start_ns = processes->is_live ? host->now_ns(host) : 0;
	if (recording->target == PC_TARGET_LAUNCH) {
		processes->started_unix_ns = clock_unix_ns();
		// Elsewhere these runtimes write no such files.
		if (host->option_number(host, "switch_on") && file_is_regular("/proc/self/status"))
			processes->switched_on = runtimes_switch_on(recording, host->option_number(host, "perf_maps"));
	}
	return true;
}

static void observe(void *self, const pc_event *event)
{
	struct plugin *plugin = self;
	LOCKED(&plugin->processes.mutex);
	processes_observe(&plugin->processes, event);
}

static void emit_markers(struct plugin *plugin, const struct jit_process *process, struct code_table *table)
{
	vec_each (code, &table->codes) {
		if (code->latest_ns == UINT64_MAX || code->latest_ns < plugin->start_ns)
			continue;
		// A thread's id means something else outside its PID namespace.
		uint64_t tid = process->target.own_pid == process->pid ? jitdump_thread(code) : 0;
		pc_marker_event marker = {
			PC_EVENT(pc_marker_event, PC_EVENT_MARKER, code->latest_ns),
			.pid = process->pid,
			.tid = tid ? tid : process->pid,
			.start_ns = code->latest_ns,
			.end_ns = code->latest_ns,
			.name = "JitFunctionAdd",
			.text = code->name,
		};
		plugin->sink->emit(plugin->sink, &marker.header);
	}
}

// Only this thread changes the list of processes, so it needs no lock to read it.
static void mark_new_code(struct plugin *plugin)
{
	struct processes *processes = &plugin->processes;
	vec_resize(&plugin->marked, processes->generating.count);
	for (size_t i = 0; i < plugin->marked.count; i++) {
		struct process_code *code = &plugin->marked.items[i];
		if (code->is_complete)
			continue;
		code->process = processes->generating.items[i];
		process_code_update(code, processes);
		bool has_jitdump = false;
		{
			LOCKED(&processes->mutex);
			vec_each (file, &code->process->files)
				has_jitdump |= (*file)->is_jitdump;
		}
		emit_markers(plugin, code->process, has_jitdump ? &code->dumped : &code->mapped);
		code->dumped.codes.count = code->mapped.codes.count = 0; // each is marked once
	}
}

static void look_at_processes(struct processes *processes)
{
	LOCKED(&processes->mutex);
	vec_each (process, &processes->watched)
		processes_look(processes, *process);
}

// One note for each runtime is enough to give the remedy. Needs the mutex.
static void describe_logs(struct plugin *plugin, const struct jit_process *process)
{
	const struct runtime *runtime = process->runtime;
	if (process->refusal) {
		text_table_add(&plugin->notes, plugin->notes.texts.count < MOST_REFUSALS
		                                   ? process->refusal
		                                   : "further logs of generated code were not trusted");
	} else if (runtime && runtime->advice && !(runtime->has_reader && plugin->has_readers) &&
	           !process->files.count && !process->parent && !(plugin->advised & runtime_bit(runtime))) {
		plugin->advised |= runtime_bit(runtime);
		AUTO_FREE char *text =
			text_format("%s (process %" PRIu64 ") left no names for its generated code: %s", runtime->title,
		                process->pid, runtime->advice);
		text_table_add(&plugin->advice, text);
	} else if (runtime && runtime->side_effect && process->files.count &&
	           (plugin->processes.switched_on & runtime_bit(runtime))) {
		AUTO_FREE char *text = text_format(
			"%s was run with %s=%s for its functions' names, which %s; without --perf-maps it is left alone",
			runtime->title, runtime->variable, runtime->setting, runtime->side_effect);
		text_table_add(&plugin->notes, text);
	} else if (runtime && runtime->writes_snapshots && process->files.count &&
	           !(runtime->has_reader && plugin->has_readers)) {
		text_table_add(&plugin->notes,
		               "a method marked" UNSURE_MARK " is named by a map of one moment; at the time of its "
		               "sample, another may have been at that address");
	}
}

static void forget_ended(struct plugin *plugin, uint64_t before_ns)
{
	struct processes *processes = &plugin->processes;
	LOCKED(&processes->mutex);
	vec_resize(&plugin->marked, processes->generating.count);
	size_t kept = 0;
	for (size_t i = 0; i < processes->generating.count; i++) {
		struct jit_process *process = processes->generating.items[i];
		if (process->end_ns >= before_ns) {
			plugin->marked.items[kept] = plugin->marked.items[i];
			processes->generating.items[kept++] = process;
			continue;
		}
		processes->host->log(processes->host, PC_LOG_DETAIL, "process %" PRIu64 " is forgotten",
		                     process->pid);
		describe_logs(plugin, process);
		process_code_deinit(&plugin->marked.items[i]);
		processes_forget(processes, process);
	}
	plugin->marked.count = processes->generating.count = kept;
}

static void poll_files(void *self)
{
	struct plugin *plugin = self;
	if (!plugin->processes.is_live)
		return;
	look_at_processes(&plugin->processes);
	if (plugin->wants_markers)
		mark_new_code(plugin);
	uint64_t now_ns = plugin->processes.host->now_ns(plugin->processes.host);
	if (plugin->keep_ns && now_ns - plugin->swept_ns >= plugin->keep_ns / SWEEPS_PER_KEEP) {
		plugin->swept_ns = now_ns;
		forget_ended(plugin, now_ns - MIN(plugin->keep_ns, now_ns));
	}
}

static void stop(void *self)
{
	struct plugin *plugin = self;
	look_at_processes(&plugin->processes);
	if (plugin->wants_markers)
		mark_new_code(plugin);
	{
		LOCKED(&plugin->processes.mutex);
		vec_each (process, &plugin->processes.generating)
			describe_logs(plugin, *process);
	}
	vec_each (text, &plugin->notes.texts)
		emit_note(plugin->sink, "%s", *text);
	vec_each (text, &plugin->advice.texts)
		plugin->sink->emit(
			plugin->sink,
			&(pc_note_event){PC_EVENT(pc_note_event, PC_EVENT_NOTE, 0), *text, PC_NOTE_RUNTIME}.header);
}

const pc_companion jit_companion = {sizeof(pc_companion), .start = start, .observe = observe,
                                    .poll = poll_files, .stop = stop};
