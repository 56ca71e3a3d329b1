// Writing files that appear whole or not at all, safely as root in a folder that others can write.
#include "os/posix/internal.h"
#include "os/system.h"
#include "os/thread.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static char *random_name_beside(const char *path)
{
	uint64_t random = 0;
	system_random(&random, sizeof random); // O_EXCL keeps a weak name safe
	AUTO_FREE char *folder = path_folder(path);
	return text_format("%s/.profcore-%016" PRIx64 ".tmp", folder, random);
}

static bool sudo_caller(uid_t *user, gid_t *group)
{
	const char *user_text = system_variable("SUDO_UID"), *group_text = system_variable("SUDO_GID");
	uint64_t user_number, group_number;
	if (geteuid() != 0 || !user_text || !group_text || !text_to_number(user_text, 10, &user_number) ||
	    !text_to_number(group_text, 10, &group_number))
		return false;
	*user = (uid_t)user_number;
	*group = (gid_t)group_number;
	return true;
}

static bool is_callers(const struct stat *status)
{
	uid_t caller;
	gid_t group;
	return status->st_uid == geteuid() || (sudo_caller(&caller, &group) && status->st_uid == caller);
}

// Whether the path is a stream that the user means, like /dev/stdout, rather than a file to replace.
// A link or a FIFO that someone else planted is replaced, never followed.
static bool is_stream(const char *path)
{
	struct stat name, target;
	if (lstat(path, &name) != 0 || stat(path, &target) != 0)
		return false;
	uid_t caller = 0;
	gid_t group;
	sudo_caller(&caller, &group);
	if (name.st_uid != 0 && name.st_uid != geteuid() && !(name.st_uid == caller && S_ISFIFO(name.st_mode)))
		return false;
	return S_ISFIFO(target.st_mode) || S_ISCHR(target.st_mode) ||
	       (S_ISLNK(name.st_mode) &&
	        (text_starts_with(path, "/dev/std") || text_starts_with(path, "/dev/fd/")));
}

// A link with a second name may have been given that name by someone else.
char *path_follow_own_links(const char *path)
{
	enum {
		MOST_LINKS = 40
	};
	char *at = text_copy(path), target[PATH_MAX];
	struct stat link;
	for (unsigned count = 0; count < MOST_LINKS && lstat(at, &link) == 0 && S_ISLNK(link.st_mode) &&
	                         is_callers(&link) && link.st_nlink == 1 && !is_stream(at);
	     count++) {
		ssize_t length = readlink(at, target, sizeof target - 1);
		if (length < 0)
			break;
		target[length] = '\0';
		AUTO_FREE char *folder = path_folder(at);
		char *next = path_join(strchr(at, '/') ? folder : "", target);
		free(at);
		at = next;
	}
	return at;
}

// Some file systems have no owners or modes, and the file matters more than those.
static void give_to_caller(int descriptor, const struct stat *old)
{
	uid_t user;
	gid_t group;
	struct stat fresh;
	if (sudo_caller(&user, &group))
		(void)!fchown(descriptor, user, group);
	if (!old || !S_ISREG(old->st_mode) || fstat(descriptor, &fresh) != 0)
		return;
	if (is_callers(old))
		(void)!fchown(descriptor, old->st_uid, old->st_gid);
	// Someone else's file may close the new one further, but never open it.
	fchmod(descriptor, old->st_mode & 0777 & (is_callers(old) ? 0777 : fresh.st_mode));
}

// In a folder like /tmp anyone may make a file, but the rename over someone else's would fail.
static bool is_protected(const char *path, const struct stat *old)
{
	AUTO_FREE char *folder = path_folder(path);
	struct stat status;
	uid_t user = geteuid();
	return user != 0 && user != old->st_uid && stat(folder, &status) == 0 && (status.st_mode & S_ISVTX) &&
	       user != status.st_uid;
}

// Waits for a FIFO's reader, until the user asks to stop: a blocking open would restart after each signal.
static int open_stream(const char *path)
{
	struct stat status;
	bool is_fifo = stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
	for (unsigned stop_count = requests_get().stop_count; stop_count == requests_get().stop_count;) {
		int descriptor = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
		if (descriptor >= 0)
			fcntl(descriptor, F_SETFL, O_APPEND);
		if (descriptor >= 0 || errno != ENXIO || !is_fifo)
			return descriptor;
		clock_sleep(10 * NS_PER_MS);
	}
	errno = EINTR;
	return -1;
}

static int open_unpublished(struct new_file *file, mode_t mode)
{
#ifdef O_TMPFILE
	// A file with no name leaves nothing behind even after SIGKILL. Naming it later takes /proc.
	AUTO_FREE char *folder = path_folder(file->path);
	int unnamed =
		access("/proc/self/fd", X_OK) == 0 ? open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode) : -1;
	if (unnamed >= 0)
		return unnamed;
#endif
	file->temporary_path = random_name_beside(file->path);
	return open(file->temporary_path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
}

bool new_file_init(struct new_file *file, const char *path, unsigned flags, pc_error *error)
{
	bool is_for_caller = (flags & NEW_FILE_FOR_CALLER) && !text_equal(path, "-");
	*file = (struct new_file){.path = is_for_caller ? path_follow_own_links(path) : text_copy(path)};
	path = file->path;
	struct stat old;
	bool exists = lstat(path, &old) == 0;
	if (exists ? S_ISDIR(old.st_mode) : errno == ENAMETOOLONG)
		return fail(error, "cannot write %s: %s", path, strerror(exists ? EISDIR : ENAMETOOLONG));
	file->is_published = text_equal(path, "-") || is_stream(path);
	if (exists && !file->is_published && (S_ISBLK(old.st_mode) || S_ISSOCK(old.st_mode)))
		return fail(error, "cannot write %s: it is a disk or a socket", path);
	if (exists && !file->is_published && is_protected(path, &old))
		return fail(error, "cannot write %s: it belongs to another user", path);
	int descriptor = text_equal(path, "-") ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
	                 : file->is_published  ? open_stream(path)
	                                       : open_unpublished(file, flags & NEW_FILE_PRIVATE ? 0600 : 0666);
	if (descriptor < 0)
		return fail(error, "cannot write %s: %s", path, strerror(errno));
	file->handle = descriptor;
	file->is_open = true;
	if (is_for_caller && !file->is_published)
		give_to_caller(descriptor, exists ? &old : NULL);
	return true;
}

bool new_file_init_scratch(struct new_file *file, pc_error *error)
{
	const char *folder = system_variable("TMPDIR");
	AUTO_FREE char *inside = path_join(folder ? folder : "/tmp", "");
	AUTO_FREE char *path = random_name_beside(inside);
	return new_file_init(file, path, NEW_FILE_PRIVATE, error);
}

bool new_file_write(struct new_file *file, const void *bytes, size_t size, pc_error *error)
{
	for (const char *at = bytes; size;) {
		ssize_t written = write((int)file->handle, at, size);
		if (written < 0 && errno == EINTR)
			continue;
		if (written < 0)
			return fail(error, "cannot write %s: %s", file->path, strerror(errno));
		at += written;
		size -= (size_t)written;
	}
	return true;
}

bool new_file_sync(struct new_file *file, pc_error *error)
{
	// Pipes and terminals have nothing to sync.
	if (fsync((int)file->handle) != 0 && errno != EINVAL && errno != ENOTSUP)
		return fail(error, "cannot write %s: %s", file->path, strerror(errno));
	return true;
}

bool new_file_publish(struct new_file *file, pc_error *error)
{
	if (file->is_published)
		return true;
	if (!file->temporary_path) {
		AUTO_FREE char *unnamed = text_format("/proc/self/fd/%d", (int)file->handle);
		file->temporary_path = random_name_beside(file->path);
		if (linkat(AT_FDCWD, unnamed, AT_FDCWD, file->temporary_path, AT_SYMLINK_FOLLOW) != 0)
			return fail(error, "cannot write %s: %s", file->path, strerror(errno));
	}
	if (rename(file->temporary_path, file->path) != 0)
		return fail(error, "cannot write %s: %s", file->path, strerror(errno));
	file->is_published = true;
	return true;
}

bool new_file_map(struct new_file *file, struct mapped_file *mapped, pc_error *error)
{
	return mapped_file_init_descriptor(mapped, (int)file->handle, error);
}

void new_file_deinit(struct new_file *file)
{
	if (file->is_open) {
		close((int)file->handle);
		if (file->temporary_path && !file->is_published)
			unlink(file->temporary_path);
	}
	free(file->path);
	free(file->temporary_path);
	*file = (struct new_file){0};
}
