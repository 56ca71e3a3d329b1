// Beside the recording: switches runtimes' logs on, follows them, and says what is missing.
#include "plugin.h"

static bool start(void *self, const pc_recording *recording)
{
	struct plugin *plugin = self;
	struct processes *processes = &plugin->processes;
	const pc_host *host = processes->host;
	plugin->sink = recording->sink;
	plugin->wants_markers = host->option_number(host, "markers");
	LOCKED(&processes->mutex);
	processes->is_live = recording->target != PC_TARGET_FILE;
	plugin->start_ns = processes->is_live ? host->now_ns(host) : 0;
	if (recording->target == PC_TARGET_LAUNCH) {
		processes->started_unix_ns = clock_unix_ns();
		// Elsewhere these runtimes write no such files.
		if (host->option_number(host, "switch_on") && file_is_regular("/proc/self/status"))
			processes->switched_on = runtimes_switch_on(recording);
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

static void poll_files(void *self)
{
	struct plugin *plugin = self;
	if (!plugin->processes.is_live)
		return;
	look_at_processes(&plugin->processes);
	if (plugin->wants_markers)
		mark_new_code(plugin);
}

static void emit_note(struct plugin *plugin, const char *text)
{
	pc_note_event note = {PC_EVENT(pc_note_event, PC_EVENT_NOTE, 0), .text = text};
	plugin->sink->emit(plugin->sink, &note.header);
}

// One note for each runtime is enough to give the remedy.
static void describe_logs(struct processes *processes, struct text_table *notes)
{
	LOCKED(&processes->mutex);
	unsigned advised = 0;
	vec_each (item, &processes->generating) {
		const struct jit_process *process = *item;
		const struct runtime *runtime = process->runtime;
		if (process->refusal) {
			text_table_add(notes, process->refusal);
		} else if (runtime && !process->files.count && !process->parent &&
		           !(advised & runtime_bit(runtime))) {
			advised |= runtime_bit(runtime);
			AUTO_FREE char *text =
				text_format("%s (process %" PRIu64 ") left no names for its generated code: %s",
			                runtime->title, process->pid, runtime->advice);
			text_table_add(notes, text);
		} else if (runtime && runtime->side_effect && process->files.count &&
		           (processes->switched_on & runtime_bit(runtime))) {
			AUTO_FREE char *text = text_format(
				"%s was run with %s=%s for its functions' names, which %s; --no-jit-env leaves it alone",
				runtime->title, runtime->variable, runtime->setting, runtime->side_effect);
			text_table_add(notes, text);
		}
	}
}

static void stop(void *self)
{
	struct plugin *plugin = self;
	look_at_processes(&plugin->processes);
	if (plugin->wants_markers)
		mark_new_code(plugin);
	SCOPED(text_table) notes = {0};
	describe_logs(&plugin->processes, &notes);
	vec_each (text, &notes.texts)
		emit_note(plugin, *text);
}

const pc_companion jit_companion = {sizeof(pc_companion), .start = start, .observe = observe,
                                    .poll = poll_files, .stop = stop};
