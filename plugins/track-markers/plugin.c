// Follows the files that programs append their markers to: the one that profcore/markers.h finds in the
// environment, and samply's marker-PID[-TID].txt, which a program announces by mapping it.
#include "importing/importing.h"
#include "line.h"
#include "os/file.h"
#include "os/system.h"
#include <profcore/markers.h>

enum {
	MAX_LINE_SIZE = 16 * 1024,
	MAX_FILES = 1024,
	// For one poll, so that a flood cannot keep the backend waiting.
	MAX_POLL_SIZE = 1 << 20
};

// A marker waits this long, for the backend to announce its thread first.
#define MARKER_DELAY_NS (300 * NS_PER_MS)

struct source {
	char *path;
	uint64_t pid, tid; // zero for our own file, whose lines have them
	uint64_t owner;    // the only user whose file is read
	uint64_t offset;   // of the first line not yet read
	bool has_ended, is_refused;
};

struct held_marker {
	pc_marker_event event; // owns its texts
	uint64_t due_ns;
};

struct tracker {
	const pc_host *host;
	const pc_recording *recording;
	char *own_path;
	uint64_t own_user, start_ns, bad_line_count;
	VEC(struct source) sources;
	VEC(struct held_marker) held;
};

static void take_line(struct tracker *tracker, const struct source *source, char *text)
{
	struct line line = {.pid = source->pid, .tid = source->tid};
	uint64_t now_ns = tracker->host->now_ns(tracker->host);
	if (!(source->pid ? line_parse_samply(text, &line) : line_parse_own(text, &line)) ||
	    line.end_ns > now_ns + 60 * NS_PER_SECOND) {
		tracker->bad_line_count++;
	} else if (line.kind != LINE_MARKER) {
		tracker->recording->set_paused(tracker->recording, line.end_ns, line.kind == LINE_PAUSE);
	} else if (line.end_ns >= tracker->start_ns) {
		pc_marker_event marker = {PC_EVENT(pc_marker_event, PC_EVENT_MARKER, MIN(line.end_ns, now_ns)),
		                          line.pid,
		                          line.tid,
		                          MAX(line.start_ns, tracker->start_ns),
		                          line.end_ns,
		                          text_copy(line.name),
		                          text_copy(line.detail)};
		vec_push(&tracker->held, (struct held_marker){marker, now_ns + MARKER_DELAY_NS});
	}
}

// Takes the whole lines within about `limit` bytes, and returns whether that was all of them.
static bool take_lines(struct tracker *tracker, struct source *source, struct span bytes, size_t limit)
{
	for (size_t taken = 0; source->offset < bytes.size;) {
		const uint8_t *start = bytes.data + source->offset;
		size_t left = bytes.size - (size_t)source->offset;
		const uint8_t *end = memchr(start, '\n', MIN(left, MAX_LINE_SIZE));
		if (!end && (left < MAX_LINE_SIZE || !*start))
			return true;
		if (taken >= limit)
			return false;
		size_t length = end ? (size_t)(end - start) : MAX_LINE_SIZE - 1;
		AUTO_FREE char *text =
			text_copy_n((const char *)start, length - (length && start[length - 1] == '\r'));
		if (!end)
			tracker->bad_line_count++;
		else if (*text)
			take_line(tracker, source, text);
		source->offset += length + 1;
		taken += length + 1;
	}
	return true;
}

static bool read_source(struct tracker *tracker, struct source *source, size_t limit)
{
	struct file_info info;
	SCOPED(mapped_file) file = {0};
	pc_error ignored;
	if (source->is_refused || !file_info_get(source->path, &info) || info.size <= source->offset ||
	    !mapped_file_init(&file, source->path, &ignored))
		return true;
	source->is_refused = file.info.owner != source->owner;
	if (source->is_refused)
		emit_note(tracker->recording->sink,
		          "The markers in %s were left out, as it belongs to another user than the program's. Have "
		          "the program make the file itself.",
		          source->path);
	return source->is_refused || take_lines(tracker, source, file.bytes, limit);
}

static void read_sources(struct tracker *tracker, size_t limit)
{
	size_t kept = 0;
	vec_each (source, &tracker->sources) {
		if (read_source(tracker, source, limit) && source->has_ended)
			free(source->path);
		else
			tracker->sources.items[kept++] = *source;
	}
	tracker->sources.count = kept;
}

static void emit_markers(struct tracker *tracker, uint64_t now_ns)
{
	pc_sink *sink = tracker->recording->sink;
	size_t kept = 0;
	vec_each (marker, &tracker->held) {
		if (marker->due_ns > now_ns) {
			tracker->held.items[kept++] = *marker;
			continue;
		}
		sink->emit(sink, &marker->event.header);
		free((char *)marker->event.name);
		free((char *)marker->event.text);
	}
	tracker->held.count = kept;
}

static void add_samply_file(struct tracker *tracker, uint64_t pid, const pc_module *module)
{
	const char *name = text_file_name(module->path);
	if (!pid || !text_matches(name, "marker-*.txt") || tracker->sources.count >= MAX_FILES)
		return;
	AUTO_FREE char *path = text_format("%s%s", module->root ? module->root : "", module->path);
	vec_each (source, &tracker->sources)
		if (text_equal(source->path, path))
			return;
	struct source source = {text_copy(path), pid, pid, tracker->own_user};
	// The ids in the name are those of the program's own namespace, so they count only if the pid is ours.
	uint64_t named_pid, named_tid;
	name += strlen("marker-");
	if (text_read_number(&name, 10, &named_pid) && named_pid == pid && *name++ == '-' &&
	    text_read_number(&name, 10, &named_tid))
		source.tid = named_tid;
	AUTO_FREE char *process_folder = text_format("/proc/%" PRIu64, pid);
	struct file_info process;
	if (file_info_get(process_folder, &process))
		source.owner = process.owner;
	vec_push(&tracker->sources, source);
}

static void observe(void *self, const pc_event *event)
{
	struct tracker *tracker = self;
	const pc_mapping_event *mapping = (const pc_mapping_event *)event;
	const pc_process_event *process = (const pc_process_event *)event;
	if (event->type == PC_EVENT_MAPPING && mapping->module && mapping->module->path)
		add_samply_file(tracker, mapping->pid, mapping->module);
	if (event->type == PC_EVENT_PROCESS && process->change == PC_CHANGE_END)
		vec_each (source, &tracker->sources)
			source->has_ended |= source->pid && source->pid == process->pid;
}

// Its name cannot be guessed, and only we and a program of our user can open it.
static bool make_own_file(struct tracker *tracker, pc_error *error)
{
	const char *folder = system_variable("TMPDIR") ? system_variable("TMPDIR") : system_variable("TEMP");
	AUTO_FREE char *absolute_folder = path_resolve(folder ? folder : "/tmp");
	uint64_t random;
	if (!absolute_folder || !system_random(&random, sizeof random))
		return fail(error, "there is no folder for temporary files");
	AUTO_FREE char *path = text_format("%s/" PROFCORE_MARKERS_PREFIX "%016" PRIx64, absolute_folder, random);
	SCOPED(new_file) file = {0};
	struct file_info info = {0};
	if (!new_file_init(&file, path, NEW_FILE_PRIVATE, error) || !new_file_publish(&file, error))
		return false;
	file_info_get(path, &info);
	tracker->own_user = info.owner;
	tracker->own_path = text_copy(path);
	vec_push(&tracker->sources, (struct source){text_copy(path), .owner = info.owner});
	tracker->recording->set_variable(tracker->recording, PROFCORE_MARKERS_VARIABLE, path);
	return true;
}

static bool start(void *self, const pc_recording *recording)
{
	struct tracker *tracker = self;
	tracker->recording = recording;
	tracker->start_ns = tracker->host->now_ns(tracker->host);
	pc_error error;
	if (recording->target == PC_TARGET_LAUNCH && !make_own_file(tracker, &error))
		tracker->host->log(tracker->host, PC_LOG_DETAIL, "profcore/markers.h will do nothing: %s; set TMPDIR",
		                   error.message);
	return recording->target != PC_TARGET_FILE;
}

static void poll_files(void *self)
{
	struct tracker *tracker = self;
	read_sources(tracker, MAX_POLL_SIZE);
	emit_markers(tracker, tracker->host->now_ns(tracker->host));
}

static void remove_own_file(struct tracker *tracker)
{
	if (tracker->own_path)
		file_remove(tracker->own_path);
	free(tracker->own_path);
	tracker->own_path = NULL;
}

static void stop(void *self)
{
	struct tracker *tracker = self;
	read_sources(tracker, SIZE_MAX);
	emit_markers(tracker, UINT64_MAX);
	remove_own_file(tracker);
	if (tracker->bad_line_count)
		emit_note(tracker->recording->sink,
		          "%" PRIu64 " lines of marker files were left out; each must read START END NAME, "
		          "in nanoseconds of CLOCK_MONOTONIC",
		          tracker->bad_line_count);
}

static bool create(const pc_host *host, void **self, pc_error *error)
{
	struct tracker *tracker = *self = NEW(struct tracker);
	tracker->host = host;
	tracker->own_user = UINT64_MAX;
	return true;
}

static void destroy(void *self)
{
	struct tracker *tracker = self;
	remove_own_file(tracker);
	vec_each (source, &tracker->sources)
		free(source->path);
	vec_deinit(&tracker->sources);
	vec_deinit(&tracker->held);
	free(tracker);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_companion companion = {sizeof companion, .start = start, .observe = observe,
	                                       .poll = poll_files, .stop = stop};
	static const pc_interface interfaces[] = {{PC_COMPANION, &companion}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "track-markers",
		.summary = "Takes markers and pauses from the program: profcore/markers.h, and samply's marker files",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
		.priority = 50,
		.create = create,
		.destroy = destroy,
	};
	return &plugin;
}
