#include "linux/proc.h"

#include "os/file.h"
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
	MAX_NAME_LENGTH = 15, // the kernel cuts a task's name here
	MAX_TITLE_LENGTH = 120,
	MAX_ARGUMENTS_SIZE = 4096,
};

bool proc_read(struct buffer *out, const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	va_start(arguments, path_format);
	vsnprintf(path, sizeof path, path_format, arguments);
	va_end(arguments);
	buffer_cut(out, 0);
	pc_error ignored;
	SCOPED(file_reader) reader = {0};
	if (!file_reader_init(&reader, path, &ignored) || !file_reader_read_all(&reader, out, &ignored))
		return false;
	if (out->size && out->data[out->size - 1] == '\n')
		buffer_cut(out, out->size - 1);
	return true;
}

bool proc_read_number(const char *path, int64_t *number)
{
	SCOPED(buffer) text = {0};
	if (!proc_read(&text, "%s", path))
		return false;
	bool is_negative = buffer_text(&text)[0] == '-';
	uint64_t magnitude;
	if (!text_to_number(buffer_text(&text) + is_negative, 10, &magnitude) || magnitude > INT64_MAX)
		return false;
	*number = is_negative ? -(int64_t)magnitude : (int64_t)magnitude;
	return true;
}

bool proc_status_number(uint32_t tid, const char *key, unsigned base, uint64_t *number)
{
	SCOPED(buffer) status = {0};
	AUTO_FREE char *label = text_format("\n%s:", key);
	const char *at = proc_read(&status, "/proc/%u/status", tid) ? strstr(buffer_text(&status), label) : NULL;
	if (!at)
		return false;
	at += strlen(label);
	at += strspn(at, " \t");
	return text_read_number(&at, base, number);
}

bool proc_stat_fields(uint32_t pid, uint64_t *fields, size_t count)
{
	SCOPED(buffer) stat = {0};
	// The name, which is the second field, may hold any character.
	const char *at = proc_read(&stat, "/proc/%u/stat", pid) ? strrchr(buffer_text(&stat), ')') : NULL;
	memset(fields, 0, count * sizeof *fields);
	for (size_t i = 3; i < count && at && (at = strchr(at, ' ')); i++) {
		at++;
		text_read_number(&at, 10, &fields[i]);
	}
	return at;
}

bool proc_thread_times(uint32_t pid, uint32_t tid, int64_t *cpu_ns, uint64_t *queued_ns)
{
	SCOPED(buffer) numbers = {0};
	proc_read(&numbers, "/proc/%u/task/%u/schedstat", pid, tid);
	const char *at = buffer_text(&numbers);
	uint64_t first;
	if (!text_read_number(&at, 10, &first) || *at++ != ' ' || !text_read_number(&at, 10, queued_ns))
		return false;
	*cpu_ns = (int64_t)first;
	return true;
}

bool proc_has_capability(unsigned capability)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
	return syscall(SYS_capget, &header, sets) == 0 && sets[capability / 32].effective >> capability % 32 & 1;
}

char proc_thread_state(uint32_t pid, uint32_t tid)
{
	SCOPED(buffer) stat = {0};
	if (!proc_read(&stat, "/proc/%u/task/%u/stat", pid, tid))
		return 0;
	const char *name_end = strrchr(buffer_text(&stat), ')');
	return name_end && name_end[1] ? name_end[2] : 0;
}

bool proc_thread_name(uint32_t pid, uint32_t tid, struct buffer *name)
{
	return proc_read(name, "/proc/%u/task/%u/comm", pid, tid);
}

static void join_arguments(const struct buffer *line, struct buffer *arguments)
{
	const char *words = buffer_text(line);
	buffer_cut(arguments, 0);
	for (size_t at = strlen(words) + 1; at < line->size; at += strlen(words + at) + 1) {
		if (arguments->size >= MAX_ARGUMENTS_SIZE) {
			buffer_add_text(arguments, " ...");
			break;
		}
		if (words[at])
			buffer_format(arguments, "%s%.*s", arguments->size ? " " : "", MAX_ARGUMENTS_SIZE, words + at);
	}
}

bool proc_arguments(uint32_t pid, struct buffer *arguments)
{
	SCOPED(buffer) line = {0};
	bool was_read = proc_read(&line, "/proc/%u/cmdline", pid);
	join_arguments(&line, arguments);
	return was_read && line.size;
}

// A title stands where the program's path did, and has several words. Some programs just join their arguments
// there, which may hold secrets, so a title ends before the first word that looks like an option or a path.
bool proc_title(uint32_t pid, struct buffer *title)
{
	if (!proc_read(title, "/proc/%u/cmdline", pid))
		return false;
	const char *text = buffer_text(title);
	size_t first_length = strcspn(text, " "), length = first_length;
	if (memchr(text, '/', first_length))
		return false;
	while (text[length] == ' ' && !strchr(" -/", text[length + 1]))
		length += 1 + strcspn(text + length + 1, " ");
	buffer_cut(title, MIN(length, MAX_TITLE_LENGTH));
	return length > first_length;
}

struct id_visitor {
	proc_id_fn *visit;
	void *context;
};

static void visit_if_number(void *context, const char *name)
{
	const struct id_visitor *visitor = context;
	uint64_t id;
	if (text_to_number(name, 10, &id))
		visitor->visit(visitor->context, (uint32_t)id);
}

bool proc_each_process(proc_id_fn *visit, void *context)
{
	return folder_list("/proc", visit_if_number, &(struct id_visitor){visit, context});
}

bool proc_each_thread(uint32_t pid, proc_id_fn *visit, void *context)
{
	char path[32];
	snprintf(path, sizeof path, "/proc/%u/task", pid);
	return folder_list(path, visit_if_number, &(struct id_visitor){visit, context});
}

static bool read_field(const char **at, unsigned base, char separator, uint64_t *number)
{
	return text_read_number(at, base, number) && *(*at)++ == separator;
}

// "START-END rwxp OFFSET MAJOR:MINOR INODE PATH"
static bool parse_region(const char *at, bool wants_code, struct code_region *region)
{
	if (!read_field(&at, 16, '-', &region->start) || !read_field(&at, 16, ' ', &region->end) ||
	    strnlen(at, 5) < 5 || (wants_code && at[2] != 'x'))
		return false;
	region->is_shared = at[3] == 's';
	at += 5;
	uint64_t major, minor;
	if (!read_field(&at, 16, ' ', &region->file_offset) || !read_field(&at, 16, ':', &major) ||
	    !read_field(&at, 16, ' ', &minor) || !text_read_number(&at, 10, &region->inode))
		return false;
	region->major = (uint32_t)major;
	region->minor = (uint32_t)minor;
	region->path = at + strspn(at, " ");
	return true;
}

bool proc_parse_code_region(const char *line, struct code_region *region)
{
	return parse_region(line, true, region);
}

struct maps_search {
	uint32_t pid;
	struct buffer *maps;
};

static void read_maps_through(void *context, uint32_t tid)
{
	struct maps_search *search = context;
	if (!search->maps->size)
		proc_read(search->maps, "/proc/%u/task/%u/maps", search->pid, tid);
}

static bool each_region(uint32_t pid, bool wants_code, proc_region_fn *visit, void *context)
{
	SCOPED(buffer) maps = {0};
	if (!proc_read(&maps, "/proc/%u/maps", pid))
		return false;
	if (!maps.size) // the main thread may have ended before the others
		proc_each_thread(pid, read_maps_through, &(struct maps_search){pid, &maps});
	for (char *rest = maps.data, *line; (line = strsep(&rest, "\n"));) {
		struct code_region region = {.pid = pid};
		if (parse_region(line, wants_code, &region))
			visit(context, &region);
	}
	return true;
}

bool proc_each_code_region(uint32_t pid, proc_region_fn *visit, void *context)
{
	return each_region(pid, true, visit, context);
}

bool proc_each_region(uint32_t pid, proc_region_fn *visit, void *context)
{
	return each_region(pid, false, visit, context);
}

bool proc_read_memory(uint32_t pid, uint64_t abs_addr, void *bytes, size_t length)
{
	struct iovec ours = {bytes, length};
	struct iovec theirs = {(void *)(uintptr_t)abs_addr, length}; // NOLINT: not our address
	return process_vm_readv((pid_t)pid, &ours, 1, &theirs, 1, 0) == (ssize_t)length;
}

void proc_emit_name(uint32_t pid, const char *short_name, const struct buffer *line, uint64_t time_ns,
                    proc_event_fn *emit, void *context)
{
	SCOPED(buffer) arguments = {0};
	join_arguments(line, &arguments);
	// The program's path has the whole of a name that the kernel cut short.
	const char *file_name = text_file_name(buffer_text(line));
	bool was_cut = strlen(short_name) == MAX_NAME_LENGTH && text_starts_with(file_name, short_name);
	pc_process_event event = {PC_EVENT(pc_process_event, PC_EVENT_PROCESS, time_ns), .pid = pid,
	                          .name = was_cut ? file_name : short_name,
	                          .arguments = arguments.size ? arguments.data : NULL};
	emit(context, &event.header);
}

bool proc_scan_name(uint32_t pid, const char *expected, uint64_t time_ns, proc_event_fn *emit, void *context)
{
	SCOPED(buffer) name = {0};
	SCOPED(buffer) line = {0};
	proc_read(&line, "/proc/%u/cmdline",
	          pid); // first, as the name then shows whether it is another program's
	if (!proc_thread_name(pid, pid, &name) ||
	    (expected && (!line.size || !text_equal(buffer_text(&name), expected))))
		return false;
	proc_emit_name(pid, buffer_text(&name), &line, time_ns, emit, context);
	return true;
}

struct scan {
	struct code_files *files;
	uint32_t pid;
	uint64_t time_ns;
	proc_event_fn *emit;
	void *context;
};

static void scan_thread(void *context, uint32_t tid)
{
	const struct scan *scan = context;
	SCOPED(buffer) name = {0};
	if (!proc_thread_name(scan->pid, tid, &name))
		return;
	pc_thread_event event = {PC_EVENT(pc_thread_event, PC_EVENT_THREAD, scan->time_ns), .pid = scan->pid,
	                         .tid = tid, .name = buffer_text(&name)};
	scan->emit(scan->context, &event.header);
}

bool proc_scan_threads(uint32_t pid, uint64_t time_ns, proc_event_fn *emit, void *context)
{
	return proc_each_thread(pid, scan_thread, &(struct scan){NULL, pid, time_ns, emit, context});
}

static void scan_region(void *context, const struct code_region *region)
{
	const struct scan *scan = context;
	pc_mapping_event event = code_files_describe(scan->files, region, scan->time_ns);
	scan->emit(scan->context, &event.header);
	code_files_release(scan->files);
}

bool proc_scan_mappings(struct code_files *files, uint32_t pid, uint64_t time_ns, proc_event_fn *emit,
                        void *context)
{
	return proc_each_code_region(pid, scan_region, &(struct scan){files, pid, time_ns, emit, context});
}
