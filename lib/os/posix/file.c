// Looking at, listing and reading files.
#include "os/posix/internal.h"
#include "os/system.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

char *path_resolve(const char *path)
{
	return realpath(path, NULL);
}

char *path_of_cache(void)
{
	const char *caches = system_variable("XDG_CACHE_HOME"), *home = system_variable("HOME");
	if (caches && path_is_absolute(caches))
		return path_join(caches, "profcore");
	return home ? path_join(home, ".cache/profcore") : NULL;
}

static struct file_info info_from(const struct stat *status)
{
	return (struct file_info){
		.kind = S_ISREG(status->st_mode)   ? FILE_KIND_REGULAR
	            : S_ISDIR(status->st_mode) ? FILE_KIND_FOLDER
	                                       : FILE_KIND_OTHER,
		.size = (uint64_t)status->st_size,
		.modified_ns = (uint64_t)status->st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status->st_mtim.tv_nsec,
		.device = (uint64_t)status->st_dev,
		.inode = status->st_ino,
		.owner = status->st_uid,
	};
}

bool file_info_get(const char *path, struct file_info *info)
{
	struct stat status;
	if (stat(path, &status) != 0)
		return false;
	*info = info_from(&status);
	return true;
}

bool file_remove(const char *path)
{
	return unlink(path) == 0;
}

bool file_rename(const char *from, const char *to)
{
	struct stat status;
	return lstat(to, &status) != 0 && rename(from, to) == 0;
}

bool folder_create(const char *path, pc_error *error)
{
	AUTO_FREE char *parent = text_copy(path);
	for (char *slash = parent; *slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(parent, 0700); // a failure that matters shows below
		*slash = '/';
	}
	if (mkdir(path, 0700) != 0 && errno != EEXIST)
		return fail(error, "cannot create the folder %s: %s", path, strerror(errno));
	return true;
}

bool folder_list(const char *path, void (*visit)(void *context, const char *name), void *context)
{
	DIR *folder = opendir(path);
	if (!folder)
		return false;
	for (struct dirent *entry; (entry = readdir(folder));)
		if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
			visit(context, entry->d_name);
	closedir(folder);
	return true;
}

bool mapped_file_init_descriptor(struct mapped_file *file, int descriptor, pc_error *error)
{
	struct stat status;
	if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
		return fail(error, "not a regular file");
	*file = (struct mapped_file){.info = info_from(&status)};
	if (!status.st_size)
		return true;
	void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
	if (data == MAP_FAILED)
		return fail(error, "%s", strerror(errno));
	file->bytes = (struct span){data, (size_t)status.st_size};
	return true;
}

bool mapped_file_init(struct mapped_file *file, const char *path, pc_error *error)
{
	*file = (struct mapped_file){0};
	// Merely opening a device can have effects.
	struct file_info info;
	if (file_info_get(path, &info) && info.kind != FILE_KIND_REGULAR)
		return fail(error, "cannot read %s: not a regular file", path);
	int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (descriptor < 0)
		return fail(error, "cannot read %s: %s", path, strerror(errno));
	bool mapped = mapped_file_init_descriptor(file, descriptor, error);
	close(descriptor);
	return mapped || fail_within(error, "cannot read %s", path);
}

void mapped_file_deinit(struct mapped_file *file)
{
	if (file->bytes.size)
		munmap((void *)file->bytes.data, file->bytes.size);
	*file = (struct mapped_file){0};
}

void mapped_file_evict(struct span part)
{
	size_t page = (size_t)getpagesize(), skipped = -(uintptr_t)part.data % page;
	if (part.size >= skipped + page)
		madvise((void *)(part.data + skipped), (part.size - skipped) / page * page, MADV_DONTNEED);
}

// Signal handlers can reach only globals.
static size_t guard_page_size;
static _Atomic bool guard_was_needed;

static void supply_zeros(int signal_number, siginfo_t *info, void *context)
{
	char *page = (char *)info->si_addr - (uintptr_t)info->si_addr % guard_page_size;
	if (info->si_code != BUS_ADRERR ||
	    mmap(page, guard_page_size, PROT_READ, MAP_PRIVATE | MAP_ANON | MAP_FIXED, -1, 0) == MAP_FAILED) {
		signal(signal_number, SIG_DFL);
		raise(signal_number);
	}
	guard_was_needed = true;
}

void mapped_file_guard(void)
{
	guard_page_size = (size_t)getpagesize();
	struct sigaction action = {.sa_sigaction = supply_zeros, .sa_flags = SA_SIGINFO};
	sigaction(SIGBUS, &action, NULL);
}

bool mapped_file_shrank(void)
{
	return guard_was_needed;
}

bool file_reader_init(struct file_reader *reader, const char *path, pc_error *error)
{
	int descriptor = text_equal(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
	                                       : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	*reader = (struct file_reader){descriptor, descriptor >= 0};
	return reader->is_open || fail(error, "cannot read %s: %s", path, strerror(errno));
}

bool file_reader_read(struct file_reader *reader, void *bytes, size_t capacity, size_t *count,
                      pc_error *error)
{
	ssize_t got;
	do
		got = read((int)reader->handle, bytes, capacity);
	while (got < 0 && errno == EINTR);
	*count = (size_t)MAX(got, 0);
	return got >= 0 || fail(error, "%s", strerror(errno));
}

void file_reader_deinit(struct file_reader *reader)
{
	if (reader->is_open)
		close((int)reader->handle);
	reader->is_open = false;
}
