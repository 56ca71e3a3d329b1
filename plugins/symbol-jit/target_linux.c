#include "os/thread.h"
#include "target.h"
#include <fcntl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
	OPENAT2_RESOLVE_IN_ROOT = 0x10,
	STAT_START_TIME_FIELD = 22
};

static bool pin_descriptor(struct pin *pin, int descriptor, enum file_kind kind)
{
	if (descriptor < 0)
		return false;
	*pin = (struct pin){text_format("/proc/self/fd/%d", descriptor), descriptor};
	if (file_info_get(pin->path, &pin->info) && pin->info.kind == kind)
		return true;
	pin_deinit(pin);
	return false;
}

bool pin_file(struct pin *pin, const struct pin *folder, const char *name)
{
	// O_PATH opens nothing, so a FIFO or a device of that name has no effect.
	return folder->path &&
	       pin_descriptor(pin, openat(folder->descriptor, name, O_PATH | O_NOFOLLOW | O_CLOEXEC),
	                      FILE_KIND_REGULAR);
}

// Keeps a container's absolute links inside the container, where the kernel can (Linux 5.6).
static int open_in_root(int root, const char *path, int flags)
{
#ifdef SYS_openat2
	const uint64_t how[] = {(uint64_t)flags, 0, OPENAT2_RESOLVE_IN_ROOT};
	int descriptor = (int)syscall(SYS_openat2, root, path, how, sizeof how);
	if (descriptor >= 0)
		return descriptor;
#endif
	path += strspn(path, "/");
	return openat(root, path[0] ? path : ".", flags);
}

bool pin_folder(struct pin *pin, uint64_t pid, const char *path)
{
	int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
	if (!pid)
		return pin_descriptor(pin, open(path, flags), FILE_KIND_FOLDER);
	AUTO_FREE char *root_path = text_format("/proc/%" PRIu64 "/root", pid);
	int root = open(root_path, flags);
	if (root < 0)
		return false;
	int folder = open_in_root(root, path, flags);
	close(root);
	return pin_descriptor(pin, folder, FILE_KIND_FOLDER);
}

void pin_deinit(struct pin *pin)
{
	if (pin->path)
		close(pin->descriptor);
	free(pin->path);
	*pin = (struct pin){0};
}

static bool read_process_file(uint64_t pid, const char *name, struct buffer *text)
{
	AUTO_FREE char *path = text_format("/proc/%" PRIu64 "/%s", pid, name);
	pc_error ignored;
	return file_read_all(path, text, &ignored);
}

// The first and last numbers on a line of /proc/PID/status.
static bool read_field(const char *status, const char *label, uint64_t *first, uint64_t *last)
{
	const char *at = strstr(status, label);
	if (!at)
		return false;
	at += strlen(label);
	if (!text_read_number(&at, 10, first))
		return false;
	*last = *first;
	while (*at++ == '\t' && text_read_number(&at, 10, last))
		;
	return true;
}

static uint64_t start_of_process(const char *stat)
{
	const char *at = strrchr(stat, ')'); // which ends the second field
	for (int field = 2; at && field < STAT_START_TIME_FIELD; field++)
		at = strchr(at + 1, ' ');
	uint64_t ticks;
	struct timespec up;
	if (!at || !text_read_number(&(const char *){at + 1}, 10, &ticks) ||
	    clock_gettime(CLOCK_BOOTTIME, &up) != 0)
		return 0;
	uint64_t boot_unix_ns = clock_unix_ns() - (uint64_t)up.tv_sec * NS_PER_SECOND - (uint64_t)up.tv_nsec;
	return boot_unix_ns + ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

bool target_read(struct target *target, uint64_t pid)
{
	SCOPED(buffer) status = {0};
	SCOPED(buffer) stat = {0};
	if (!read_process_file(pid, "status", &status) || !read_process_file(pid, "stat", &stat) ||
	    !read_field(buffer_text(&status), "\nUid:\t", &target->users[0], &target->users[1]))
		return false;
	uint64_t outer_pid;
	if (!read_field(buffer_text(&status), "\nNSpid:\t", &outer_pid, &target->own_pid))
		target->own_pid = pid;
	target->started_unix_ns = start_of_process(buffer_text(&stat));
	return true;
}

uint64_t target_our_user(void)
{
	return geteuid();
}
