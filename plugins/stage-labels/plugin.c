// Labels each process when it is first sampled, and again when it has moved to another control group.
#include "groups.h"
#include "labels.h"
#include "linux/proc.h"
#include "os/file.h"
#include <sys/utsname.h>

enum {
	MOST_ANCESTORS = 16,
	MOST_CONTAINERS = 4096
};

// A process that is still inside exec has no variables yet, and a fork may be about to move to its group.
// Those are read once more after this long.
#define SECOND_LOOK_NS (50 * NS_PER_MS)

struct process {
	uint64_t parent_pid; // if its start was seen
	uint64_t group_id;
	uint64_t next_look_ns; // 0 until it is labelled
	bool has_execed;
};

struct labeller {
	const pc_host *host;
	pc_sink *sink;
	bool is_whole_machine, has_labelled;
	struct map processes; // by pid
	struct groups groups;
	struct text_table container_ids; // in the order of container_names
	VEC(struct labels) container_names;
};

static struct process *process_for(struct labeller *labeller, uint64_t pid)
{
	struct map_slot *slot = map_insert(&labeller->processes, pid);
	return slot->pointer = slot->pointer ? slot->pointer : NEW(struct process);
}

static bool read_proc(uint64_t pid, const char *name, struct buffer *out)
{
	return proc_read(out, "/proc/%" PRIu64 "/%s", pid, name) && out->size;
}

// One that has ended, though its parent has yet to wait for it, has no arguments, and in version 1 no group.
static bool is_alive(uint64_t pid)
{
	SCOPED(buffer) arguments = {0};
	return read_proc(pid, "cmdline", &arguments);
}

// From the process itself, or if that has ended from its nearest ancestor, whose settings it inherited.
static bool read_inherited(struct labeller *labeller, uint64_t pid, const char *name, struct buffer *out,
                           uint64_t *owner)
{
	for (size_t i = 0; pid && i < MOST_ANCESTORS; i++) {
		// Only a living process has variables.
		if (read_proc(*owner = pid, name, out) && (text_equal(name, "environ") || is_alive(pid)))
			return true;
		buffer_cut(out, 0);
		const struct process *process = map_pointer(&labeller->processes, pid);
		pid = process ? process->parent_pid : 0;
	}
	return false;
}

static void visit_container_log(void *labels, const char *name)
{
	labels_from_container_log(labels, name);
}

static void visit_pod_folder(void *labels, const char *name)
{
	labels_from_pod_folder(labels, name);
}

static void add_all(struct labels *labels, const struct labels *others)
{
	vec_each (label, &others->list)
		labels_add(labels, label->key, label->text, strlen(label->text));
}

static void forget_containers(struct labeller *labeller)
{
	vec_each (names, &labeller->container_names)
		labels_deinit(names);
	vec_deinit(&labeller->container_names);
	text_table_deinit(&labeller->container_ids);
	labeller->container_ids = (struct text_table){0};
}

// The kubelet's folders are read once for each container, or until they know it.
static void add_pod_names(struct labeller *labeller, struct labels *labels)
{
	const char *id = labels_find(labels, "container.id"),
			   *logs = labeller->host->option_text(labeller->host, "log_dir", 0);
	if (!id || !logs || !labels_find(labels, "k8s.pod.uid"))
		return;
	if (labeller->container_names.count == MOST_CONTAINERS)
		forget_containers(labeller);
	uint32_t row = text_table_add(&labeller->container_ids, id);
	vec_resize(&labeller->container_names, labeller->container_ids.texts.count);
	struct labels *names = &labeller->container_names.items[row];
	if (!labels_find(names, "k8s.container.name")) {
		AUTO_FREE char *containers = path_join(logs, "containers");
		AUTO_FREE char *pods = path_join(logs, "pods");
		add_all(names, labels);
		folder_list(containers, visit_container_log, names);
		folder_list(pods, visit_pod_folder, names);
	}
	add_all(labels, names);
}

static bool is_in_same_place(const struct labels *labels, const char *listing)
{
	SCOPED(labels) other = {0};
	labels_from_cgroups(&other, listing);
	return text_equal(labels_find(labels, "container.id"), labels_find(&other, "container.id")) &&
	       text_equal(labels_find(labels, "systemd.unit"), labels_find(&other, "systemd.unit"));
}

// False if nothing is left to ask. `is_own` says that the variables were the process's own.
static bool find_labels(struct labeller *labeller, const pc_sample_event *sample, struct labels *labels,
                        bool *is_own)
{
	SCOPED(buffer) listing = {0};
	SCOPED(buffer) environment = {0};
	uint64_t owner;
	// The sample's own group is exact. Where version 1 has the containers, it says nothing, and /proc must.
	const char *path = sample->group_id ? groups_path(&labeller->groups, sample->group_id) : NULL;
	labels_from_cgroup(labels, path ? path : "");
	if (!labels->list.count && read_inherited(labeller, sample->pid, "cgroup", &listing, &owner))
		labels_from_cgroups(labels, buffer_text(&listing));
	if (!labels->list.count && !listing.size && !labeller->is_whole_machine)
		return false;
	add_pod_names(labeller, labels);
	buffer_cut(&listing, 0);
	// An ancestor outside the container has other variables.
	if (read_inherited(labeller, sample->pid, "environ", &environment, &owner) &&
	    (owner == sample->pid ||
	     (read_proc(owner, "cgroup", &listing) && is_in_same_place(labels, buffer_text(&listing)))))
		labels_from_environment(labels, buffer_span(&environment));
	*is_own = environment.size && owner == sample->pid;
	struct utsname system;
	// A single program keeps its own name, whichever unit it was started from.
	if (labeller->is_whole_machine && uname(&system) == 0) {
		labels_name_service(labels);
		labels_add(labels, "host.name", system.nodename, strlen(system.nodename));
	}
	return true;
}

static void amend(void *state, pc_sample_event *sample)
{
	struct labeller *labeller = state;
	struct process *process = process_for(labeller, sample->pid);
	bool is_new = !process->next_look_ns || (sample->group_id && sample->group_id != process->group_id);
	if (!is_new && sample->header.time_ns < process->next_look_ns)
		return;
	process->next_look_ns = is_new ? labeller->host->now_ns(labeller->host) + SECOND_LOOK_NS : UINT64_MAX;
	if (!is_new && !is_alive(sample->pid))
		return;
	process->group_id = sample->group_id;
	SCOPED(labels) labels = {0};
	bool is_own;
	if (!find_labels(labeller, sample, &labels, &is_own))
		return; // it keeps those that it has inherited
	if (is_own && process->has_execed)
		process->next_look_ns = UINT64_MAX;
	pc_labels_event event = {PC_EVENT(pc_labels_event, PC_EVENT_LABELS, sample->header.time_ns), sample->pid,
	                         labels.list.items, labels.list.count};
	// No labels at all must replace inherited ones too, but most runs never have any.
	labeller->has_labelled |= labels.list.count;
	if (labeller->has_labelled)
		labeller->sink->emit(labeller->sink, &event.header);
}

static void observe(void *state, const pc_event *event)
{
	struct labeller *labeller = state;
	const pc_process_event *change = (const pc_process_event *)event;
	if (event->type != PC_EVENT_PROCESS || change->change == PC_CHANGE_NAME)
		return;
	struct process *process = process_for(labeller, change->pid);
	*process = (struct process){change->change == PC_CHANGE_EXEC ? process->parent_pid : change->parent_pid,
	                            .has_execed = change->change == PC_CHANGE_EXEC};
	if (change->change == PC_CHANGE_END) {
		free(process);
		map_remove(&labeller->processes, change->pid);
	}
}

static void *open_labeller(void *host, const pc_recording *recording, pc_sink *sink)
{
	struct labeller labeller = {host, sink, recording->target == PC_TARGET_MACHINE};
	bool is_wanted = recording->target != PC_TARGET_FILE && labeller.host->option_number(host, "labels");
	return is_wanted ? mem_copy(&labeller, sizeof labeller) : NULL;
}

static void close_labeller(void *state)
{
	struct labeller *labeller = state;
	map_each (slot, &labeller->processes)
		free(slot->pointer);
	map_deinit(&labeller->processes);
	groups_deinit(&labeller->groups);
	forget_containers(labeller);
	free(labeller);
}

static const pc_option options[] = {
	{"labels", "Label processes with their container, pod, unit and service", PC_OPTION_BOOL,
     .default_value = "yes", .flag = "--labels"},
	{"log_dir", "The folder that holds the kubelet's containers/ and pods/", PC_OPTION_PATH,
     .default_value = "/var/log"},
};

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_stage stage = {sizeof stage, .open = open_labeller, .observe = observe, .amend = amend,
	                               .close = close_labeller};
	static const pc_interface interfaces[] = {{PC_STAGE, &stage}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "stage-labels",
		.summary = "Labels processes from their control groups and OpenTelemetry's variables",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
		PC_OPTIONS(options),
	};
	return &plugin;
}
