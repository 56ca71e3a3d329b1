#include "linux/code_files.h"

#include "linux/object_cache.h"
#include "linux/proc.h"
#include "os/thread.h"
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
	REMEMBERED_ROOTS = 8,
	MAX_COPIED_SIZE = 8 << 20,
	BCACHEFS_MAGIC = (int)0xca451a4e,
};

struct code_files {
	struct object_cache cache;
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
	struct descriptor_path pin_path;
	char root[32], file_key[96];
};

struct code_files *code_files_create(void)
{
	struct code_files *files = NEW(struct code_files);
	object_cache_init(&files->cache);
	file_info_get("/", &files->own_root);
	file_info_get("/proc/self/ns/mnt", &files->own_namespace);
	return files;
}

void code_files_destroy(struct code_files *files)
{
	if (!files)
		return;
	object_cache_deinit(&files->cache);
	objfile_close(files->vdso);
	buffer_deinit(&files->path);
	free(files);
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
	// These give stat a device of their own making, and an overlay may do so with the inode too.
	struct statfs system;
	if (fstatfs(descriptor, &system) != 0)
		return false;
	int type = (int)system.f_type;
	if (type == OVERLAYFS_SUPER_MAGIC)
		return (uint32_t)status->st_ino == (uint32_t)region->inode || (is_own_view && is_unchanged);
	return (type == (int)BTRFS_SUPER_MAGIC || type == BCACHEFS_MAGIC) && status->st_ino == region->inode;
}

// The search for the file of a region.
struct search {
	const struct code_region *region;
	int descriptor;
	struct stat status;
};

// Takes over `path`. `is_own_view` says that the process itself finds its file there.
static bool try_path(struct search *search, char *path, bool is_own_view)
{
	search->descriptor = open(path, O_PATH | O_CLOEXEC); // O_PATH opens no device and waits on no FIFO
	free(path);
	if (search->descriptor < 0)
		return false;
	if (fstat(search->descriptor, &search->status) == 0 &&
	    is_mapped_file(search->region, search->descriptor, &search->status, is_own_view))
		return true;
	close(search->descriptor);
	return false;
}

static bool open_mapped_file(const struct code_files *files, struct search *search, bool is_deleted)
{
	const struct code_region *region = search->region;
	const char *path = buffer_text(&files->path);
	uint32_t pid = region->pid;
	// The way through /proc costs several times the plain path.
	if ((!files->is_foreign && try_path(search, text_copy(path), false)) ||
	    try_path(search, text_format("/proc/%u/root%s", pid, path), !is_deleted) ||
	    try_path(search,
	             text_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, region->start, region->end),
	             !region->mapped_ns) ||
	    try_path(search, text_format("/proc/%u/exe", pid), false) ||
	    (files->is_foreign && try_path(search, text_copy(path), false)))
		return true;
	for (unsigned i = 0; i < MIN(files->foreign_count, REMEMBERED_ROOTS); i++)
		if (try_path(search, text_format("/proc/%u/root%s", files->foreign_pids[i], path), false))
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

// NULL when the file is not at hand, or is no object file. Sets the module's root.
static const struct cached_object *find_object(struct code_files *files, const struct code_region *region,
                                               bool is_deleted)
{
	struct search search = {region};
	struct cached_object *file = object_cache_find(&files->cache, makedev(region->major, region->minor),
	                                               region->inode, &search.status);
	// A file that our own root has too needs no look at the process's, which would be most of the cost.
	if (file && !file->is_foreign && is_mapped_file(region, file->descriptor, &search.status, false))
		return file;
	look_at_root(files, region->pid);
	files->module.root = files->is_foreign ? files->root : NULL;
	if (!open_mapped_file(files, &search, is_deleted))
		return NULL;
	file = object_cache_add(&files->cache, search.descriptor, &search.status);
	if (file)
		file->is_foreign = files->is_foreign;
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
	const char *path = module->path, *root = module->root;
	*module = *objfile_identity(object);
	module->size = sizeof *module;
	module->path = path;
	module->root = root;
}

static bool describe_file(struct code_files *files, const struct code_region *region, bool is_deleted,
                          uint64_t *rel_addr)
{
	const struct cached_object *file = find_object(files, region, is_deleted);
	if (!file || !objfile_rel_addr_of_offset(file->object, region->file_offset, rel_addr))
		return false;
	pc_module *module = &files->module;
	take_identity(module, file->object);
	const struct file_info *info = &file->mapped.info;
	snprintf(files->file_key, sizeof files->file_key, "%" PRIx64 ":%" PRIx64 ":%" PRIx64 ":%" PRIx64,
	         info->device, info->inode, info->size, info->modified_ns);
	if (file->mapped.bytes.size <= MAX_COPIED_SIZE && may_be_overwritten(module->path)) {
		module->contents = file->mapped.bytes.data;
		module->contents_size = file->mapped.bytes.size;
	} else {
		files->pin_path = descriptor_path(file->descriptor);
		module->pin_path = files->pin_path.text;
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
	event.module = &files->module;
	return event;
}
