// A backend for Linux: what each thread is doing, by the clock on the wall. It only reads /proc, so it
// works where both perf events and ptrace are forbidden. A stack is a state, and for a sleeping thread
// the kernel function that it sleeps in.
#define _POSIX_C_SOURCE 200809L
#include <dirent.h>
#include <inttypes.h>
#include <profcore/profcore.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
	MOST_PROCESSES = 64
};

struct backend {
	const pc_host *host;
	const pc_recording *recording;
	uint64_t pids[MOST_PROCESSES], next_ns;
	size_t pid_count;
};

static bool read_line(uint64_t pid, uint64_t tid, const char *name, char *line, int size)
{
	char path[96];
	snprintf(path, sizeof path, "/proc/%" PRIu64 "/task/%" PRIu64 "/%s", pid, tid, name);
	FILE *file = fopen(path, "re");
	bool has_line = file && fgets(line, size, file);
	if (file)
		fclose(file);
	return has_line;
}

static bool sample_thread(pc_sink *sink, uint64_t pid, uint64_t tid, uint64_t now_ns)
{
	// "TID (NAME) STATE ..."
	char status[512], function[128];
	char *closing = read_line(pid, tid, "stat", status, sizeof status) ? strrchr(status, ')') : NULL;
	if (!closing || closing[2] == 'Z')
		return false;
	*closing = '\0';
	pc_thread_event thread = {PC_EVENT(pc_thread_event, PC_EVENT_THREAD, now_ns), PC_CHANGE_NAME, pid, tid,
	                          strchr(status, '(') + 1};
	sink->emit(sink, &thread.header);

	const char *state = closing[2] == 'R'   ? "running"
	                    : closing[2] == 'D' ? "waiting for I/O"
	                    : closing[2] == 'S' ? "sleeping"
	                                        : "stopped";
	pc_frame frames[2];
	uint32_t count = 0;
	if (closing[2] != 'R' && read_line(pid, tid, "wchan", function, sizeof function) &&
	    strcmp(function, "0") != 0)
		frames[count++] = pc_named_frame(sink, function, PC_CATEGORY_KERNEL);
	frames[count++] = pc_named_frame(sink, state, PC_CATEGORY_OTHER);
	pc_sample_event sample = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, now_ns),
	                          .pid = pid,
	                          .tid = tid,
	                          .count = 1,
	                          .frames = frames,
	                          .frame_count = count};
	sink->emit(sink, &sample.header);
	return true;
}

static bool sample_process(pc_sink *sink, uint64_t pid, uint64_t now_ns)
{
	char path[64];
	snprintf(path, sizeof path, "/proc/%" PRIu64 "/task", pid);
	DIR *threads = opendir(path);
	bool is_alive = false;
	for (struct dirent *entry; threads && (entry = readdir(threads));)
		if (entry->d_name[0] != '.')
			is_alive |= sample_thread(sink, pid, strtoull(entry->d_name, NULL, 10), now_ns);
	if (threads)
		closedir(threads);
	return is_alive;
}

static bool start(void *self, const pc_recording *recording, pc_error *error)
{
	((struct backend *)self)->recording = recording;
	return recording->target != PC_TARGET_MACHINE || PC_FAIL(error, "it needs a program or -p");
}

static bool attach(void *self, uint64_t pid, pc_error *error)
{
	struct backend *backend = self;
	char status[512];
	if (backend->recording->target == PC_TARGET_LAUNCH)
		backend->pid_count = 0; // the last iteration has ended
	if (backend->pid_count == MOST_PROCESSES || !read_line(pid, pid, "stat", status, sizeof status))
		return PC_FAIL(error, "there is no process %" PRIu64 ", or more than %d were given", pid,
		               MOST_PROCESSES);
	backend->pids[backend->pid_count++] = pid;
	return true;
}

static uint32_t poll_once(void *self, uint64_t timeout_ns, pc_error *error)
{
	struct backend *backend = self;
	pc_sink *sink = backend->recording->sink;
	uint64_t now_ns = backend->host->now_ns(backend->host);
	bool is_due = now_ns >= backend->next_ns, is_alive = !is_due;
	for (size_t i = 0; is_due && i < backend->pid_count; i++)
		is_alive |= sample_process(sink, backend->pids[i], now_ns);
	if (is_due)
		backend->next_ns = now_ns + 1000000000 / backend->recording->rate_hz;
	sink->advance(sink, now_ns);
	uint64_t rest_ns = backend->next_ns - now_ns < timeout_ns ? backend->next_ns - now_ns : timeout_ns;
	nanosleep(&(struct timespec){(time_t)(rest_ns / 1000000000), (long)(rest_ns % 1000000000)}, NULL);
	return is_alive ? PC_POLL_MORE : PC_POLL_DONE;
}

static void stop(void *self)
{
}

static bool create(const pc_host *host, void **self, pc_error *error)
{
	struct backend *backend = *self = calloc(1, sizeof *backend);
	if (!backend)
		return PC_FAIL(error, "out of memory");
	backend->host = host;
	return true;
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_backend backend = {
		.size = sizeof backend, .start = start, .attach = attach, .poll = poll_once, .stop = stop};
	static const pc_interface interfaces[] = {{PC_BACKEND, &backend}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "backend-wchan",
		.summary = "Samples each thread's state from /proc, with no privilege at all",
		.interfaces = interfaces,
		.create = create,
		.destroy = free,
	};
	return &plugin;
}
