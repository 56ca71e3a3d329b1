#include "processes.h"

#define TEMPORARY_FOLDER "/tmp"
// Some file systems keep whole seconds.
#define FILE_TIME_SLACK_NS NS_PER_SECOND

void processes_init(struct processes *processes, const pc_host *host)
{
	*processes = (struct processes){.host = host};
	mutex_init(&processes->mutex);
}

static void process_destroy(struct jit_process *process)
{
	vec_each (file, &process->files) {
		pin_deinit(&(*file)->pin);
		mapped_file_deinit(&(*file)->last);
		vec_deinit(&(*file)->growth);
		free((*file)->name);
		free(*file);
	}
	vec_deinit(&process->files);
	pin_deinit(&process->temporary_folder);
	free(process->refusal);
	free(process);
}

struct jit_process *jit_process_hold(struct jit_process *process)
{
	if (process)
		process->holders++;
	return process;
}

void jit_process_release(struct jit_process *process)
{
	for (struct jit_process *parent; process && !--process->holders; process = parent) {
		parent = process->parent;
		process_destroy(process);
	}
}

struct span jit_file_contents(const struct jit_file *file, struct mapped_file *holder)
{
	pc_error ignored;
	return file->pin.path && mapped_file_init(holder, file->pin.path, &ignored) ? holder->bytes
	                                                                            : file->last.bytes;
}

static bool is_owner(const struct target *target, uint64_t user)
{
	return user == target->users[0] || user == target->users[1];
}

// Anyone can put a file in /tmp, and an earlier process with this pid may have left one.
static bool is_trusted(const struct processes *processes, struct jit_process *process, const char *name,
                       const struct file_info *info)
{
	if (info->modified_ns + FILE_TIME_SLACK_NS < process->target.started_unix_ns)
		return false;
	struct target now; // a server may have changed its user since
	if (is_owner(&process->target, info->owner) ||
	    (processes->is_live && target_read(&now, process->pid) && is_owner(&now, info->owner)))
		return true;
	if (!process->refusal)
		process->refusal =
			text_format("%s was not trusted, since it belongs to user %" PRIu64 " and not to user %" PRIu64
		                "; to use it anyway, give its folder with --symbol-dir",
		                name, info->owner, process->target.users[1]);
	return false;
}

static bool has_file(const struct jit_process *process, const struct file_info *info)
{
	vec_each (file, &process->files)
		if ((*file)->pin.info.inode == info->inode && (*file)->pin.info.device == info->device)
			return true;
	return false;
}

static bool add_file(struct processes *processes, struct jit_process *process, const struct pin *folder,
                     const char *name, bool is_vouched_for)
{
	SCOPED(pin) pin = {0};
	if (!pin_file(&pin, folder, name))
		return false;
	if (has_file(process, &pin.info))
		return true;
	if (!is_vouched_for && !is_trusted(processes, process, name, &pin.info))
		return false;
	struct jit_file *file = NEW(struct jit_file);
	*file = (struct jit_file){text_copy(name), text_ends_with(name, ".dump"), pin};
	pin = (struct pin){0};
	vec_push(&process->files, file);
	processes->host->log(processes->host, PC_LOG_DETAIL, "process %" PRIu64 " logs its code in %s",
	                     process->pid, name);
	return true;
}

// A file in a folder that the user named wins over the process's own.
static void find_file(struct processes *processes, struct jit_process *process, const struct pin *own_folder,
                      const char *name)
{
	const pc_host *host = processes->host;
	const char *path;
	for (size_t i = 0; (path = host->option_text(host, "profcore.symbol_dir", i)); i++) {
		SCOPED(pin) folder = {0};
		if (pin_folder(&folder, 0, path) && add_file(processes, process, &folder, name, true))
			return;
	}
	add_file(processes, process, own_folder, name, false);
}

// A process that is gone, or is only in a file, can be looked for only in our own namespace.
static void pin_folder_of(const struct processes *processes, const struct jit_process *process,
                          const char *path, struct pin *folder)
{
	if (!(processes->is_live && pin_folder(folder, process->pid, path)) &&
	    process->target.own_pid == process->pid)
		pin_folder(folder, 0, path);
}

// A past date on the recording's clock.
static uint64_t time_of_date(const pc_host *host, uint64_t date_unix_ns)
{
	uint64_t now_ns, unix_ns;
	do { // being preempted between the two clocks would shift the result
		now_ns = host->now_ns(host);
		unix_ns = clock_unix_ns();
	} while (host->now_ns(host) - now_ns > NS_PER_MS);
	return now_ns - MIN(unix_ns - MIN(date_unix_ns, unix_ns), now_ns);
}

static void note_growth(const pc_host *host, struct jit_file *file, uint64_t after_ns)
{
	struct file_info info;
	if (!file_info_get(file->pin.path, &info))
		return;
	if (file->growth.count && info.size < vec_last(&file->growth)->size)
		file->growth.count = 0;
	if (info.size == (file->growth.count ? vec_last(&file->growth)->size : 0))
		return;
	vec_push(&file->growth,
	         (struct growth){info.size, after_ns, MAX(after_ns, time_of_date(host, info.modified_ns))});
}

// Where a runtime does not map its jitdump, as Node on macOS, nothing says where that is. A launched one
// starts in our own folder.
static void find_unmapped_jitdump(struct processes *processes, struct jit_process *process)
{
	AUTO_FREE char *name = text_format("jit-%" PRIu64 ".dump", process->target.own_pid);
	SCOPED(pin) folder = {0};
	if (process->target.started_unix_ns && pin_folder(&folder, 0, "."))
		find_file(processes, process, &folder, name);
	find_file(processes, process, &process->temporary_folder, name);
}

void processes_look(struct processes *processes, struct jit_process *process)
{
	if (process->end_ns != UINT64_MAX)
		return;
	uint64_t now_ns = processes->host->now_ns(processes->host);
	AUTO_FREE char *name = text_format("perf-%" PRIu64 ".map", process->target.own_pid);
	find_file(processes, process, &process->temporary_folder, name);
	if (processes->is_live && !process->files.count && process->target.own_pid == process->pid)
		find_unmapped_jitdump(processes, process);
	vec_each (file, &process->files)
		if (processes->is_live && !(*file)->is_jitdump)
			note_growth(processes->host, *file, process->looked_ns);
	process->looked_ns = now_ns;
}

// Again after an exec, which may follow a change of user or namespace.
static void watch(struct processes *processes, struct jit_process *process)
{
	if (!process->generates_code) {
		process->generates_code = true;
		vec_push(&processes->generating, process);
		vec_push(&processes->watched, process);
	}
	if (process->is_pinned)
		return;
	process->is_pinned = true;
	if (processes->is_live)
		target_read(&process->target, process->pid);
	pin_deinit(&process->temporary_folder);
	pin_folder_of(processes, process, TEMPORARY_FOLDER, &process->temporary_folder);
	processes_look(processes, process);
}

// Users who did not ask for these files should not find them afterwards.
static void remove_files(const struct jit_process *process)
{
	static const char *const names[][2] = {{"perf-", ".map"}, {"perfinfo-", ".map"}, {"jit-", ".dump"}};
	for (size_t i = 0; process->temporary_folder.path && i < COUNT_OF(names); i++) {
		AUTO_FREE char *path = text_format("%s/%s%" PRIu64 "%s", process->temporary_folder.path, names[i][0],
		                                   process->target.own_pid, names[i][1]);
		struct file_info info;
		if (file_info_get(path, &info) && is_owner(&process->target, info.owner) &&
		    info.modified_ns + FILE_TIME_SLACK_NS >= process->target.started_unix_ns)
			file_remove(path);
	}
}

static void stop_watching(struct processes *processes, struct jit_process *process, uint64_t time_ns)
{
	processes_look(processes, process);
	process->end_ns = time_ns;
	vec_each (file, &process->files) {
		jit_file_contents(*file, &(*file)->last);
		pin_deinit(&(*file)->pin);
	}
	vec_each (watched, &processes->watched)
		if (*watched == process)
			*watched = processes->watched.items[--processes->watched.count];
	if (processes->switched_on & runtime_bit(process->runtime))
		remove_files(process);
	pin_deinit(&process->temporary_folder);
}

static void remove_process(struct processes *processes, struct jit_process *process)
{
	struct map_slot *slot = map_insert(&processes->by_pid, process->pid);
	struct jit_process *latest = slot->pointer, **link = &latest;
	while (*link && *link != process)
		link = &(*link)->previous;
	*link = process->previous;
	slot->pointer = latest;
	if (!latest)
		map_remove(&processes->by_pid, process->pid);
	jit_process_release(process);
}

void processes_forget(struct processes *processes, struct jit_process *process)
{
	processes->forgotten_ns = MAX(processes->forgotten_ns, process->end_ns);
	remove_process(processes, process);
}

static void end_process(struct processes *processes, uint64_t pid, uint64_t time_ns)
{
	struct jit_process *process = map_pointer(&processes->by_pid, pid);
	if (!process || process->end_ns != UINT64_MAX)
		return;
	if (process->generates_code)
		stop_watching(processes, process, MIN(time_ns, UINT64_MAX - 1));
	else
		remove_process(processes, process);
}

static struct jit_process *running_process(struct processes *processes, uint64_t pid, uint64_t time_ns)
{
	struct map_slot *slot = map_insert(&processes->by_pid, pid);
	struct jit_process *latest = slot->pointer;
	if (latest && latest->end_ns == UINT64_MAX)
		return latest;
	struct jit_process *process = slot->pointer = NEW(struct jit_process);
	*process = (struct jit_process){pid, time_ns, UINT64_MAX, UINT64_MAX, latest, .holders = 1};
	uint64_t user = target_our_user();
	process->target = (struct target){pid, {user, user}, processes->started_unix_ns};
	return process;
}

static void observe_process(struct processes *processes, const pc_process_event *event)
{
	uint64_t time_ns = event->header.time_ns;
	if (event->change == PC_CHANGE_START || event->change == PC_CHANGE_FORK || event->change == PC_CHANGE_END)
		end_process(processes, event->pid, time_ns);
	struct jit_process *parent = map_pointer(&processes->by_pid, event->parent_pid);
	if (event->change == PC_CHANGE_FORK && parent && parent->generates_code) {
		struct jit_process *child = running_process(processes, event->pid, time_ns);
		child->parent = jit_process_hold(parent);
		child->runtime = parent->runtime;
		memcpy(child->target.users, parent->target.users, sizeof child->target.users);
		watch(processes, child);
	}
	struct jit_process *process = map_pointer(&processes->by_pid, event->pid);
	if (event->change == PC_CHANGE_EXEC && process && process->generates_code) {
		processes_look(processes, process);
		process->exec_ns = MIN(process->exec_ns, time_ns);
		process->is_pinned = false;
	}
}

// A runtime maps its jitdump only so that profilers learn where that is.
static void observe_jitdump(struct processes *processes, struct jit_process *process, const char *path)
{
	watch(processes, process);
	AUTO_FREE char *folder_path = path_folder(path);
	SCOPED(pin) folder = {0};
	pin_folder_of(processes, process, folder_path, &folder);
	find_file(processes, process, &folder, text_file_name(path));
}

static void observe_mapping(struct processes *processes, const pc_mapping_event *event)
{
	bool is_jit = event->flags & PC_MAPPING_JIT;
	const char *path = !is_jit && event->module ? event->module->path : NULL;
	const struct runtime *runtime = path ? runtime_of_module(path) : NULL;
	bool is_jitdump = path && text_matches(text_file_name(path), "jit-*.dump");
	if (event->pid == PC_ALL_PROCESSES || !(is_jit || is_jitdump || runtime))
		return;
	struct jit_process *process = running_process(processes, event->pid, event->header.time_ns);
	if (runtime)
		process->runtime = runtime;
	else if (is_jitdump)
		observe_jitdump(processes, process, path);
	else
		watch(processes, process);
}

void processes_observe(struct processes *processes, const pc_event *event)
{
	if (event->type == PC_EVENT_PROCESS)
		observe_process(processes, (const pc_process_event *)event);
	else if (event->type == PC_EVENT_MAPPING)
		observe_mapping(processes, (const pc_mapping_event *)event);
}

struct jit_process *processes_find(const struct processes *processes, uint64_t pid, uint64_t time_ns)
{
	struct jit_process *process = map_pointer(&processes->by_pid, pid);
	while (process && process->previous && time_ns < process->start_ns)
		process = process->previous;
	if (process && time_ns < process->start_ns && time_ns < processes->forgotten_ns)
		return NULL; // the pid may have been a forgotten one's
	return process && process->generates_code ? process : NULL;
}

void processes_deinit(struct processes *processes)
{
	map_each (slot, &processes->by_pid) {
		for (struct jit_process *process = slot->pointer, *previous; process; process = previous) {
			previous = process->previous;
			// One that outlived the recording has been waited for since, or else goes on writing.
			if (processes->switched_on & runtime_bit(process->runtime) &&
			    !target_read(&(struct target){0}, process->pid))
				remove_files(process);
			jit_process_release(process);
		}
	}
	map_deinit(&processes->by_pid);
	vec_deinit(&processes->generating);
	vec_deinit(&processes->watched);
	mutex_deinit(&processes->mutex);
}
