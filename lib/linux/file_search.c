#include "linux/file_search.h"

#include "linux/object_cache.h"
#include "os/thread.h"
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
	BCACHEFS_MAGIC = (int)0xca451a4e,
};

struct descriptor_path descriptor_path(int descriptor)
{
	struct descriptor_path path;
	snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", descriptor);
	return path;
}

void file_search_init(struct file_search *search)
{
	*search = (struct file_search){0};
	file_info_get("/", &search->own_root);
	file_info_get("/proc/self/ns/mnt", &search->own_namespace);
}

// A date in the future comes from a wrong clock, and proves nothing.
static bool is_since_mapping(const struct code_region *region, struct timespec date)
{
	if (!region->mapped_ns)
		return false;
	uint64_t age_ns = clock_now_ns() - region->mapped_ns, now_ns = clock_unix_ns();
	return timespec_ns(date) > now_ns - age_ns && timespec_ns(date) <= now_ns;
}

// Inode numbers are reused at once, but with another generation.
static bool has_generation(const char *path, uint64_t generation)
{
	int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	long found = 0;
	bool is_known = descriptor >= 0 && ioctl(descriptor, FS_IOC_GETVERSION, &found) == 0;
	if (descriptor >= 0)
		close(descriptor);
	return !is_known || (uint32_t)found == (uint32_t)generation;
}

static bool is_mapped_file(const struct code_region *region, int descriptor, const struct stat *status,
                           bool is_own_view)
{
	if (!S_ISREG(status->st_mode) || is_since_mapping(region, status->st_mtim))
		return false;
	bool is_unchanged = !is_since_mapping(region, status->st_ctim);
	if (status->st_dev == makedev(region->major, region->minor) && status->st_ino == region->inode)
		return is_unchanged || !region->generation ||
		       has_generation(descriptor_path(descriptor).text, region->generation);
	// On these file systems stat gives another device than the mapping has, and on an overlay perhaps another
	// inode.
	struct statfs system;
	if (fstatfs(descriptor, &system) != 0)
		return false;
	int type = (int)system.f_type;
	if (type == OVERLAYFS_SUPER_MAGIC)
		return (uint32_t)status->st_ino == (uint32_t)region->inode || (is_own_view && is_unchanged);
	return (type == (int)BTRFS_SUPER_MAGIC || type == BCACHEFS_MAGIC) && status->st_ino == region->inode;
}

// Takes over `path`. `is_own_view` says that the process itself finds its file there.
static bool try_path(const struct code_region *region, char *path, bool is_own_view, struct found_file *found)
{
	found->descriptor = open(path, O_PATH | O_CLOEXEC); // O_PATH opens no device and waits on no FIFO
	free(path);
	if (found->descriptor < 0)
		return false;
	if (fstat(found->descriptor, &found->status) == 0 &&
	    is_mapped_file(region, found->descriptor, &found->status, is_own_view))
		return true;
	close(found->descriptor);
	found->descriptor = -1;
	return false;
}

bool file_search_here(const struct code_region *region, const char *path, struct found_file *found)
{
	return try_path(region, text_copy(path), false, found);
}

struct descriptor_search {
	const struct code_region *region;
	struct found_file *found;
};

// Reading the link first keeps us from touching the process's other files, which may be on a dead server.
static void try_descriptor(void *context, const char *name)
{
	const struct descriptor_search *search = context;
	if (search->found->descriptor >= 0)
		return;
	AUTO_FREE char *link = text_format("/proc/%u/fd/%s", search->region->pid, name);
	char path[PATH_MAX];
	ssize_t length = readlink(link, path, sizeof path - 1);
	path[MAX(length, 0)] = 0;
	if (text_starts_with(path, search->region->path))
		try_path(search->region, text_copy(link), false, search->found);
}

// Only root may open map_files, but a process often still has a descriptor of a file that has no name.
static bool try_descriptors(const struct code_region *region, struct found_file *found)
{
	AUTO_FREE char *folder = text_format("/proc/%u/fd", region->pid);
	folder_list(folder, try_descriptor, &(struct descriptor_search){region, found});
	return found->descriptor >= 0;
}

bool file_search_in_process(struct file_search *search, const struct code_region *region, const char *path,
                            struct found_file *found)
{
	uint32_t pid = region->pid;
	bool is_deleted = text_ends_with(region->path, DELETED_MARK);
	if (try_path(region, text_format("/proc/%u/root%s", pid, path), !is_deleted, found) ||
	    try_path(region,
	             text_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, region->start, region->end),
	             !region->mapped_ns, found) ||
	    try_path(region, text_format("/proc/%u/exe", pid), false, found) || try_descriptors(region, found))
		return true;
	for (unsigned i = 0; i < MIN(search->foreign_count, REMEMBERED_ROOTS); i++)
		if (try_path(region, text_format("/proc/%u/root%s", search->foreign_pids[i], path), false, found))
			return true;
	return false;
}

static bool differs(const char *path, const struct file_info *own)
{
	struct file_info info;
	return file_info_get(path, &info) && (info.device != own->device || info.inode != own->inode);
}

static void look_at_root(struct file_search *search, uint32_t pid)
{
	uint64_t now_ns = clock_now_ns();
	if (pid == search->looked_pid && now_ns - search->looked_ns < NS_PER_MS)
		return;
	search->looked_pid = pid;
	search->looked_ns = now_ns;
	char namespace[32];
	snprintf(namespace, sizeof namespace, "/proc/%u/ns/mnt", pid);
	snprintf(search->root, sizeof search->root, "/proc/%u/root", pid);
	search->is_foreign =
		differs(namespace, &search->own_namespace) || differs(search->root, &search->own_root);
	if (!search->is_foreign)
		return;
	for (size_t i = 0; i < REMEMBERED_ROOTS; i++)
		if (search->foreign_pids[i] == pid)
			return;
	search->foreign_pids[search->foreign_count++ % REMEMBERED_ROOTS] = pid;
}

const char *file_search_root(struct file_search *search, uint32_t pid)
{
	look_at_root(search, pid);
	return search->is_foreign ? search->root : NULL;
}
