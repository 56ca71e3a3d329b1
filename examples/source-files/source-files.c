// A source for Linux: the files that the first process has open, as a level beside its CPU time.
#include <inttypes.h>
#include <profcore/profcore.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	MOST_FILES = 64
};

struct watcher {
	const pc_host *host;
	pc_sink *sink;
	uint64_t pid;
	char paths[MOST_FILES][256];
};

static bool create(const pc_host *host, void **self, pc_error *error)
{
	struct watcher *watcher = *self = calloc(1, sizeof *watcher);
	if (!watcher)
		return PC_FAIL(error, "out of memory");
	watcher->host = host;
	return true;
}

static uint32_t start(void *self, const pc_recording *recording, pc_error *error)
{
	pc_sink *sink = ((struct watcher *)self)->sink = recording->sink;
	pc_value_event value = {
		PC_EVENT(pc_value_event, PC_EVENT_VALUE, 0), "open_files", "count", {PC_VALUE_LEVEL}};
	sink->emit(sink, &value.header);
	return PC_START_READY;
}

static bool attach(void *self, uint64_t pid, pc_error *error)
{
	struct watcher *watcher = self;
	watcher->pid = watcher->pid ? watcher->pid : pid;
	return true;
}

// An address of 0 means none, so a descriptor is held at its number plus one.
static void report(struct watcher *watcher, unsigned descriptor, const char *path, uint64_t now_ns)
{
	pc_sink *sink = watcher->sink;
	sink->emit(sink, &(pc_release_event){PC_EVENT(pc_release_event, PC_EVENT_RELEASE, now_ns), watcher->pid,
	                                     descriptor + 1}
	                      .header);
	if (!*path)
		return;
	pc_frame frame = pc_named_frame(sink, path, PC_CATEGORY_OTHER);
	pc_sample_event sample = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, now_ns),
	                          .pid = watcher->pid,
	                          .tid = watcher->pid,
	                          .frames = &frame,
	                          .frame_count = 1,
	                          .values = &(pc_value){"open_files", "count", 1},
	                          .value_count = 1,
	                          .held_address = descriptor + 1};
	sink->emit(sink, &sample.header);
}

static void look(void *self)
{
	struct watcher *watcher = self;
	uint64_t now_ns = watcher->host->now_ns(watcher->host);
	char link[64], path[sizeof *watcher->paths];
	for (unsigned descriptor = 0; descriptor < MOST_FILES; descriptor++) {
		snprintf(link, sizeof link, "/proc/%" PRIu64 "/fd/%u", watcher->pid, descriptor);
		ssize_t length = readlink(link, path, sizeof path - 1);
		path[length < 0 ? 0 : length] = '\0';
		if (strcmp(path, watcher->paths[descriptor]) != 0)
			report(watcher, descriptor, memcpy(watcher->paths[descriptor], path, sizeof path), now_ns);
	}
	watcher->sink->advance(watcher->sink, now_ns);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_source source = {sizeof source, .start = start, .attach = attach, .poll = look};
	static const pc_interface interfaces[] = {{PC_SOURCE, &source}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,           .name = "source-files", .summary = "Records which files are open",
		.interfaces = interfaces, .create = create,       .destroy = free,
	};
	return &plugin;
}
