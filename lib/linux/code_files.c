#include "linux/code_files.h"

#include "base/hash.h"
#include "linux/file_search.h"
#include "linux/memory_image.h"
#include "linux/moved_code.h"
#include "linux/object_cache.h"
#include "linux/proc.h"
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

enum {
	MAX_COPIED_SIZE = 8 << 20,
};

struct code_files {
	struct file_search search;
	struct object_cache cache;
	struct neighbours neighbours;
	struct objfile *vdso;
	struct span vdso_bytes;
	// The latest description, and what it points to.
	pc_module module;
	struct buffer path;
	char file_key[96];
	struct found_file file;
	struct descriptor_path pin_path;
	struct mapped_file mapped;
	struct buffer image;
	struct objfile *object; // over `mapped` or `image`
};

struct code_files *code_files_create(void)
{
	struct code_files *files = NEW(struct code_files);
	file_search_init(&files->search);
	files->file.descriptor = -1;
	return files;
}

void code_files_release(struct code_files *files)
{
	if (files->file.descriptor >= 0)
		close(files->file.descriptor);
	files->file.descriptor = -1;
	objfile_close(files->object);
	files->object = NULL;
	mapped_file_deinit(&files->mapped);
	files->mapped = (struct mapped_file){0};
	buffer_deinit(&files->image);
}

void code_files_destroy(struct code_files *files)
{
	if (!files)
		return;
	code_files_release(files);
	object_cache_deinit(&files->cache);
	neighbours_deinit(&files->neighbours);
	objfile_close(files->vdso);
	buffer_deinit(&files->path);
	free(files);
}

static bool is_deleted(const struct code_region *region)
{
	return text_ends_with(region->path, DELETED_MARK);
}

static void begin_module(struct code_files *files, const struct code_region *region)
{
	code_files_release(files);
	buffer_cut(&files->path, 0);
	buffer_add(&files->path, region->path,
	           strlen(region->path) - (is_deleted(region) ? strlen(DELETED_MARK) : 0));
	files->module = (pc_module){.size = sizeof(pc_module), .path = buffer_text(&files->path)};
}

static void take_identity(pc_module *module, const pc_module *identity)
{
	const char *path = module->path, *root = module->root;
	*module = *identity;
	module->size = sizeof *module;
	module->path = path;
	module->root = root;
}

static bool map_file(struct code_files *files)
{
	pc_error ignored;
	return files->mapped.bytes.data ||
	       mapped_file_init(&files->mapped, descriptor_path(files->file.descriptor).text, &ignored);
}

static bool open_object(struct code_files *files)
{
	pc_error ignored;
	if (map_file(files))
		files->object = objfile_open(files->mapped.bytes, NULL, &ignored);
	return files->object;
}

// Package managers replace files by renaming, which leaves a pinned one whole. Elsewhere cp and some
// linkers write over the old bytes.
static bool may_be_overwritten(const char *path)
{
	return !text_starts_with(path, "/usr/") && !text_starts_with(path, "/lib") &&
	       !text_starts_with(path, "/bin/") && !text_starts_with(path, "/sbin/") &&
	       !text_starts_with(path, "/nix/store/");
}

static void describe_found_file(struct code_files *files, const pc_module *identity)
{
	pc_module *module = &files->module;
	const struct stat *status = &files->file.status;
	take_identity(module, identity);
	snprintf(files->file_key, sizeof files->file_key, "%" PRIx64 ":%" PRIx64 ":%" PRIx64 ":%" PRIx64,
	         (uint64_t)status->st_dev, (uint64_t)status->st_ino, (uint64_t)status->st_size,
	         timespec_ns(status->st_mtim));
	module->file_key = files->file_key;
	if (status->st_size <= MAX_COPIED_SIZE && may_be_overwritten(module->path) && map_file(files)) {
		module->contents = files->mapped.bytes.data;
		module->contents_size = files->mapped.bytes.size;
	} else {
		files->pin_path = descriptor_path(files->file.descriptor);
		module->pin_path = files->pin_path.text;
	}
}

static bool describe_file(struct code_files *files, const struct code_region *region, uint64_t *rel_addr)
{
	const char *path = files->module.path;
	struct found_file *file = &files->file;
	bool is_here = file_search_here(region, path, file);
	struct cached_object *known =
		is_here ? object_cache_find(&files->cache, &file->status, region->file_offset) : NULL;
	// A file that our own root has too needs no look at the process's, which would be most of the cost.
	if (!known || known->is_foreign) {
		files->module.root = file_search_root(&files->search, region->pid);
		if (!is_here && !file_search_in_process(&files->search, region, path, file))
			return false;
		known = object_cache_find(&files->cache, &file->status, region->file_offset);
		if (!known && open_object(files))
			known = object_cache_add(&files->cache, &file->status, region->file_offset, files->object);
		if (!known)
			return false;
		known->is_foreign = files->module.root;
	}
	*rel_addr = known->rel_addr;
	describe_found_file(files, &known->identity);
	return true;
}

static enum image_result describe_from_memory(struct code_files *files, const struct code_region *region,
                                              uint64_t *rel_addr)
{
	code_files_release(files);
	enum image_result result = memory_image_read(region, &files->image);
	if (result != IMAGE_READ)
		return result;
	pc_error ignored;
	files->object = objfile_open(buffer_span(&files->image), NULL, &ignored);
	if (!files->object || !objfile_rel_addr_of_offset(files->object, region->file_offset, rel_addr))
		return IMAGE_UNREADABLE;
	take_identity(&files->module, objfile_identity(files->object));
	// Not the whole image, whose data differs from one process to the next.
	struct span code = objfile_bytes_at(files->object, *rel_addr);
	snprintf(files->file_key, sizeof files->file_key, "memory:%" PRIx64 ":%zx:%" PRIx64, region->inode,
	         files->image.size, hash_bytes(0, code.data, code.size));
	files->module.file_key = files->file_key;
	files->module.contents = files->image.data;
	files->module.contents_size = files->image.size;
	return IMAGE_READ;
}

static bool describe_moved_code(struct code_files *files, const struct code_region *region,
                                uint64_t *rel_addr)
{
	if (region->mapped_ns && !region->replaces_file)
		return false;
	const struct code_region *neighbours[2];
	neighbours_find(&files->neighbours, region, neighbours);
	for (size_t i = 0; i < COUNT_OF(neighbours); i++) {
		const struct code_region *neighbour = neighbours[i];
		if (!neighbour)
			continue;
		begin_module(files, neighbour);
		const char *path = files->module.path;
		if ((file_search_here(neighbour, path, &files->file) ||
		     file_search_in_process(&files->search, neighbour, path, &files->file)) &&
		    open_object(files) && moved_code_matches(region, neighbour, files->object, rel_addr)) {
			mapped_file_evict(files->mapped.bytes);
			files->module.root = file_search_root(&files->search, region->pid);
			describe_found_file(files, objfile_identity(files->object));
			return true;
		}
	}
	return false;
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
	take_identity(&files->module, objfile_identity(files->vdso));
	files->module.contents = files->vdso_bytes.data;
	files->module.contents_size = files->vdso_bytes.size;
}

bool code_region_is_anonymous(const struct code_region *region)
{
	static const char *const prefixes[] = {"//anon", "[anon",          "[heap]",   "[stack",
	                                       "/SYSV",  "/anon_hugepage", "/dev/zero"};
	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (text_starts_with(region->path, prefixes[i]))
			return true;
	return !*region->path;
}

// False where the file only backs memory, as for a runtime that writes code through one view and runs it
// through another. Loaders map programs and libraries privately.
static bool describe_named(struct code_files *files, const struct code_region *region, uint64_t *rel_addr)
{
	// A program maps its jitdump or marker file only so that profilers learn the path.
	const char *name = text_file_name(files->module.path);
	bool is_announced = text_matches(name, "jit-*.dump") || text_matches(name, "marker-*.txt");
	if (region->is_shared && is_deleted(region) && !is_announced)
		return false;
	if (describe_file(files, region, rel_addr))
		return true;
	if (!is_announced) {
		enum image_result result =
			region->is_shared ? IMAGE_NOT_ELF : describe_from_memory(files, region, rel_addr);
		if (result == IMAGE_READ)
			return true;
		if (result == IMAGE_NOT_ELF || text_starts_with(region->path, "/memfd:"))
			return false;
	}
	*rel_addr = region->file_offset;
	snprintf(files->file_key, sizeof files->file_key, "unread:%x:%x:%" PRIx64 ":%" PRIx64, region->major,
	         region->minor, region->inode, region->generation);
	files->module.file_key = files->file_key;
	return true;
}

pc_mapping_event code_files_describe(struct code_files *files, const struct code_region *region,
                                     uint64_t time_ns)
{
	pc_mapping_event event = {PC_EVENT(pc_mapping_event, PC_EVENT_MAPPING, time_ns), .pid = region->pid,
	                          .start = region->start, .end = region->end, .module = &files->module};
	begin_module(files, region);
	bool is_anonymous = code_region_is_anonymous(region);
	if (!is_anonymous && region->path[0] != '/') {
		if (text_equal(region->path, "[vdso]"))
			describe_vdso(files, region);
	} else if ((is_anonymous || !describe_named(files, region, &event.rel_addr)) &&
	           !describe_moved_code(files, region, &event.rel_addr)) {
		code_files_release(files);
		event.flags = PC_MAPPING_JIT;
		event.rel_addr = 0;
		event.module = NULL;
	}
	return event;
}
