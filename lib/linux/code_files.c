#include "linux/code_files.h"

#include "base/hash.h"
#include "linux/proc.h"
#include "objfile/objfile.h"
#include "os/file.h"
#include "os/thread.h"
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
	CACHE_SLOTS = 128,
	REMEMBERED_ROOTS = 8,
	MAX_COPIED_SIZE = 8 << 20,
	BCACHEFS_MAGIC = (int)0xca451a4e,
};

struct cached_file {
	struct mapped_file mapped;
	struct objfile *object; // NULL unless it is an object file
};

struct code_files {
	struct cached_file cache[CACHE_SLOTS];
	struct objfile *vdso;
	struct span vdso_bytes;
	struct file_info own_root, own_namespace;
	// Processes lately seen in other namespaces. Their roots serve neighbours that have ended.
	uint32_t foreign_pids[REMEMBERED_ROOTS];
	unsigned foreign_count;
	// A program's mappings come in a burst, and one look at its root serves them all.
	uint32_t looked_pid;
	uint64_t looked_ns;
	bool is_foreign;
	// The latest description.
	pc_module module;
	struct buffer path;
	int descriptor;
	char pin_path[32], root[32], file_key[96];
};

struct code_files *code_files_create(void)
{
	struct code_files *files = NEW(struct code_files);
	files->descriptor = -1;
	file_info_get("/", &files->own_root);
	file_info_get("/proc/self/ns/mnt", &files->own_namespace);
	return files;
}

static void cached_file_deinit(struct cached_file *file)
{
	objfile_close(file->object);
	mapped_file_deinit(&file->mapped);
	*file = (struct cached_file){0};
}

static void close_latest(struct code_files *files)
{
	if (files->descriptor >= 0)
		close(files->descriptor);
	files->descriptor = -1;
}

void code_files_destroy(struct code_files *files)
{
	if (!files)
		return;
	for (size_t i = 0; i < CACHE_SLOTS; i++)
		cached_file_deinit(&files->cache[i]);
	objfile_close(files->vdso);
	buffer_deinit(&files->path);
	close_latest(files);
	free(files);
}

static uint64_t nanoseconds(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

// A date in the future comes from a wrong clock, and proves nothing.
static bool is_since_mapping(const struct code_region *region, struct timespec date)
{
	if (!region->mapped_ns)
		return false;
	uint64_t age_ns = clock_now_ns() - region->mapped_ns, now_ns = clock_unix_ns();
	return nanoseconds(date) > now_ns - age_ns && nanoseconds(date) <= now_ns;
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

static bool is_mapped_file(const struct code_files *files, const struct code_region *region,
                           const struct stat *status, bool is_own_view)
{
	if (!S_ISREG(status->st_mode) || is_since_mapping(region, status->st_mtim))
		return false;
	bool is_unchanged = !is_since_mapping(region, status->st_ctim);
	if (status->st_dev == makedev(region->major, region->minor) && status->st_ino == region->inode)
		return is_unchanged || !region->generation || has_generation(files->pin_path, region->generation);
	// These give stat a device of their own making, and an overlay may do so with the inode too.
	struct statfs system;
	if (fstatfs(files->descriptor, &system) != 0)
		return false;
	int type = (int)system.f_type;
	if (type == OVERLAYFS_SUPER_MAGIC)
		return (uint32_t)status->st_ino == (uint32_t)region->inode || (is_own_view && is_unchanged);
	return (type == (int)BTRFS_SUPER_MAGIC || type == BCACHEFS_MAGIC) && status->st_ino == region->inode;
}

// Takes over `path`. `is_own_view` says that the process itself finds its file there.
static bool try_path(struct code_files *files, const struct code_region *region, char *path, bool is_own_view,
                     struct stat *status)
{
	files->descriptor = open(path, O_PATH | O_CLOEXEC); // O_PATH opens no device and waits on no FIFO
	free(path);
	if (files->descriptor < 0)
		return false;
	snprintf(files->pin_path, sizeof files->pin_path, "/proc/self/fd/%d", files->descriptor);
	if (fstat(files->descriptor, status) == 0 && is_mapped_file(files, region, status, is_own_view))
		return true;
	close_latest(files);
	return false;
}

static bool open_mapped_file(struct code_files *files, const struct code_region *region, bool is_deleted,
                             struct stat *status)
{
	const char *path = buffer_text(&files->path);
	uint32_t pid = region->pid;
	// The way through /proc costs several times the plain path.
	if ((!files->is_foreign && try_path(files, region, text_copy(path), false, status)) ||
	    try_path(files, region, text_format("/proc/%u/root%s", pid, path), !is_deleted, status) ||
	    try_path(files, region,
	             text_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, region->start, region->end),
	             !region->mapped_ns, status) ||
	    try_path(files, region, text_format("/proc/%u/exe", pid), false, status) ||
	    (files->is_foreign && try_path(files, region, text_copy(path), false, status)))
		return true;
	for (unsigned i = 0; i < MIN(files->foreign_count, REMEMBERED_ROOTS); i++)
		if (try_path(files, region, text_format("/proc/%u/root%s", files->foreign_pids[i], path), false,
		             status))
			return true;
	return false;
}

static bool differs(const char *path, const struct file_info *own)
{
	struct file_info info;
	return file_info_get(path, &info) && (info.device != own->device || info.inode != own->inode);
}

static void look_at_root(struct code_files *files, uint32_t pid)
{
	uint64_t now_ns = clock_now_ns();
	if (pid == files->looked_pid && now_ns - files->looked_ns < NS_PER_MS)
		return;
	files->looked_pid = pid;
	files->looked_ns = now_ns;
	char namespace[32];
	snprintf(namespace, sizeof namespace, "/proc/%u/ns/mnt", pid);
	snprintf(files->root, sizeof files->root, "/proc/%u/root", pid);
	files->is_foreign = differs(namespace, &files->own_namespace) || differs(files->root, &files->own_root);
	if (!files->is_foreign)
		return;
	for (size_t i = 0; i < REMEMBERED_ROOTS; i++)
		if (files->foreign_pids[i] == pid)
			return;
	files->foreign_pids[files->foreign_count++ % REMEMBERED_ROOTS] = pid;
}

static const struct cached_file *load(struct code_files *files, const struct stat *status)
{
	struct cached_file *file = &files->cache[hash_mix(status->st_dev, status->st_ino) % CACHE_SLOTS];
	const struct file_info *info = &file->mapped.info;
	if (file->object && info->device == status->st_dev && info->inode == status->st_ino &&
	    info->size == (uint64_t)status->st_size && info->modified_ns == nanoseconds(status->st_mtim))
		return file;
	cached_file_deinit(file);
	pc_error ignored;
	if (mapped_file_init(&file->mapped, files->pin_path, &ignored))
		file->object = objfile_open(file->mapped.bytes, NULL, &ignored);
	if (file->object)
		mapped_file_evict(file->mapped.bytes);
	else
		cached_file_deinit(file);
	return file;
}

// Package managers replace files by renaming, which leaves a pinned one whole. Elsewhere cp and some
// linkers write over the old bytes.
static bool may_be_overwritten(const char *path)
{
	return !text_starts_with(path, "/usr/") && !text_starts_with(path, "/lib") &&
	       !text_starts_with(path, "/bin/") && !text_starts_with(path, "/sbin/") &&
	       !text_starts_with(path, "/nix/store/");
}

static void take_identity(pc_module *module, const struct objfile *object)
{
	const char *path = module->path;
	*module = *objfile_identity(object);
	module->size = sizeof *module;
	module->path = path;
}

// False when the file is not at hand, or is no object file.
static bool describe_file(struct code_files *files, const struct code_region *region, bool is_deleted,
                          uint64_t *rel_addr)
{
	struct stat status;
	if (!open_mapped_file(files, region, is_deleted, &status))
		return false;
	const struct cached_file *file = load(files, &status);
	if (!file->object || !objfile_rel_addr_of_offset(file->object, region->file_offset, rel_addr))
		return false;
	pc_module *module = &files->module;
	take_identity(module, file->object);
	snprintf(files->file_key, sizeof files->file_key, "%" PRIx64 ":%" PRIx64 ":%" PRIx64 ":%" PRIx64,
	         (uint64_t)status.st_dev, (uint64_t)status.st_ino, (uint64_t)status.st_size,
	         nanoseconds(status.st_mtim));
	if (file->mapped.bytes.size <= MAX_COPIED_SIZE && may_be_overwritten(module->path)) {
		module->contents = file->mapped.bytes.data;
		module->contents_size = file->mapped.bytes.size;
	} else {
		module->pin_path = files->pin_path;
	}
	return true;
}

static void find_own_vdso(void *context, const struct code_region *region)
{
	if (region->start == getauxval(AT_SYSINFO_EHDR)) // NOLINTNEXTLINE(performance-no-int-to-ptr)
		*(struct span *)context =
			(struct span){(const uint8_t *)(uintptr_t)region->start, (size_t)(region->end - region->start)};
}

// All processes of one word size share a vDSO, so our own serves even for those that have ended.
static void describe_vdso(struct code_files *files, const struct code_region *region)
{
	pc_error ignored;
	if (!files->vdso_bytes.data) {
		proc_each_code_region((uint32_t)getpid(), find_own_vdso, &files->vdso_bytes);
		files->vdso = objfile_open(files->vdso_bytes, NULL, &ignored);
	}
	if (!files->vdso || (region->start > UINT32_MAX) != (sizeof(void *) > sizeof(uint32_t)))
		return;
	take_identity(&files->module, files->vdso);
	files->module.contents = files->vdso_bytes.data;
	files->module.contents_size = files->vdso_bytes.size;
}

static bool is_anonymous(const char *path)
{
	static const char *const prefixes[] = {"//anon", "[anon",          "[heap]",   "[stack",
	                                       "/SYSV",  "/anon_hugepage", "/dev/zero"};
	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (text_starts_with(path, prefixes[i]))
			return true;
	return !*path;
}

pc_mapping_event code_files_describe(struct code_files *files, const struct code_region *region,
                                     uint64_t time_ns)
{
	static const char deleted[] = " (deleted)";
	pc_mapping_event event = {PC_EVENT(pc_mapping_event, PC_EVENT_MAPPING, time_ns), .pid = region->pid,
	                          .start = region->start, .end = region->end};
	close_latest(files);
	if (is_anonymous(region->path)) {
		event.flags = PC_MAPPING_JIT;
		return event;
	}
	bool is_deleted = text_ends_with(region->path, deleted);
	buffer_cut(&files->path, 0);
	buffer_add(&files->path, region->path, strlen(region->path) - (is_deleted ? strlen(deleted) : 0));
	files->module = (pc_module){.size = sizeof(pc_module), .path = buffer_text(&files->path)};
	if (region->path[0] != '/') {
		if (text_equal(region->path, "[vdso]"))
			describe_vdso(files, region);
		event.module = &files->module;
		return event;
	}
	look_at_root(files, region->pid);
	if (!describe_file(files, region, is_deleted, &event.rel_addr)) {
		if (text_starts_with(region->path, "/memfd:")) {
			event.flags = PC_MAPPING_JIT;
			return event;
		}
		event.rel_addr = region->file_offset;
		snprintf(files->file_key, sizeof files->file_key, "unread:%x:%x:%" PRIx64 ":%" PRIx64, region->major,
		         region->minor, region->inode, region->generation);
	}
	files->module.file_key = files->file_key;
	files->module.root = files->is_foreign ? files->root : NULL;
	event.module = &files->module;
	return event;
}
