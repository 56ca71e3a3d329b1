#include "importing/binaries.h"

#include "base/cursor.h"
#include "objfile/objfile.h"
#include "os/file.h"

static const uint64_t PAGE_SIZES[] = {4096, 16384, 65536};

struct binary {
	pc_module module;
	struct objfile *file;  // or NULL
	struct objfile *debug; // only in place of `file`
	const char *refusal;   // why a file at its path was passed over
	bool is_unproven;
};

struct search {
	struct binaries *binaries;
	const struct file_mapping *mapping;
	struct binary *binary;
};

struct binaries binaries_of(const pc_host *host, pc_sink *sink, const pc_input *input)
{
	struct file_info info;
	bool is_file = file_info_get(input->name, &info) && info.kind == FILE_KIND_REGULAR;
	return (struct binaries){host, sink, is_file ? info.modified_ns : UINT64_MAX};
}

void binaries_deinit(struct binaries *binaries)
{
	vec_each (binary, &binaries->found) {
		objfile_close(binary->file);
		objfile_close(binary->debug);
	}
	vec_deinit(&binaries->found);
	text_table_deinit(&binaries->keys);
}

bool path_is_anonymous(const char *path)
{
	static const char *const prefixes[] = {"//anon", "/anon_hugepage", "/dev/zero", "/dev/ashmem", "/memfd:",
	                                       "/SYSV",  "[anon",          "[heap]",    "[stack"};
	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (text_starts_with(path, prefixes[i]))
			return true;
	return !*path;
}

static bool is_in_symbol_dir(const pc_host *host, const char *path)
{
	AUTO_FREE char *real_path = path_resolve(path);
	for (size_t i = 0;; i++) {
		const char *given = host->option_text(host, "profcore.symbol_dir", i);
		if (!given)
			return false;
		AUTO_FREE char *folder = path_resolve(given);
		const char *rest = folder && real_path ? text_after(real_path, folder) : NULL;
		if (text_starts_with(path, given) || (rest && (*rest == '/' || *rest == '\\')))
			return true;
	}
}

// Every machine has files at these paths.
static bool is_system_path(const char *path)
{
	return text_starts_with(path, "/usr/") || text_starts_with(path, "/lib") ||
	       text_starts_with(path, "/bin/") || text_starts_with(path, "/sbin/") ||
	       text_starts_with(path, "/System/");
}

// Whether a segment of the file ends in the mapping's last page.
static bool has_layout(const struct objfile *file, const struct file_mapping *mapping)
{
	uint64_t rel_addr, length = mapping->end - mapping->start;
	if (!objfile_rel_addr_of_offset(file, mapping->file_offset, &rel_addr))
		return false;
	for (size_t i = 0; i < COUNT_OF(PAGE_SIZES); i++) {
		uint64_t page = MIN(PAGE_SIZES[i], length);
		size_t rest = objfile_bytes_at(file, rel_addr + length - page).size;
		if (rest && rest <= page && (i == 0 || length % page == 0))
			return true;
	}
	return false;
}

// Why a file without a recorded id cannot be the one that ran, or NULL.
static const char *doubt(const struct search *search, const char *path, const struct objfile *file)
{
	const struct file_mapping *mapping = search->mapping;
	struct file_info info;
	if (is_in_symbol_dir(search->binaries->host, path) || !file_info_get(path, &info))
		return NULL;
	if (info.modified_ns > search->binaries->recorded_ns)
		return "it is newer than the recording";
	if (mapping->inode == info.inode || (!mapping->inode && !is_system_path(mapping->path)))
		return NULL;
	if (mapping->inode && is_system_path(mapping->path))
		return "the recording is of another machine's copy";
	if (!has_layout(file, mapping))
		return "its code has another size than in the recording";
	search->binary->is_unproven = true;
	return NULL;
}

static bool accept_unidentified(void *context, const char *path, pc_error *refusal)
{
	struct search *search = context;
	struct objfile *file = objfile_open_path(path, NULL, refusal);
	const char *reason = file ? doubt(search, path, file) : NULL;
	if (reason) {
		objfile_close(file);
		search->binary->refusal = reason;
		return fail(refusal, "%s", reason);
	}
	search->binary->file = file;
	return file;
}

static bool accept_debug_file(void *context, const char *path, pc_error *refusal)
{
	struct binary *binary = context;
	binary->debug = objfile_open_matching(path, &binary->module, refusal);
	return binary->debug;
}

static void find_file(struct binaries *binaries, const struct file_mapping *mapping, struct binary *binary)
{
	const pc_host *host = binaries->host;
	pc_module *module = &binary->module;
	pc_file_query query = {sizeof query, PC_FILE_BINARY, module};
	if (module->code_id) {
		binary->file = objfile_open_module(host, module, &(pc_error){0});
		query.kind = PC_FILE_DEBUG;
		if (!binary->file)
			host->locate(host, &query, accept_debug_file, binary);
	} else if (!text_ends_with(mapping->path, " (deleted)")) {
		host->locate(host, &query, accept_unidentified, &(struct search){binaries, mapping, binary});
	}
	if (binary->file) {
		const char *path = module->path;
		*module = *objfile_identity(binary->file);
		module->path = path;
		module->pin_path = objfile_path(binary->file);
	}
	// A key without an id keeps the symbolizers from any file but the pinned one.
	if (!module->code_id)
		module->file_key = *vec_last(&binaries->keys.texts);
}

// A debug file has lost its segments' offsets but not their addresses, which lld does not keep equal.
static void place_by_debug_file(const struct objfile *debug, uint64_t length, uint64_t *rel_addr)
{
	enum {
		PT_LOAD = 1,
		PF_X = 1
	};
	size_t word = objfile_pointer_size(debug);
	struct cursor elf = cursor_at(objfile_bytes(debug), 24 + word);
	elf.big_endian = objfile_is_big_endian(debug);
	uint64_t table = cursor_uint(&elf, word);
	cursor_skip(&elf, word + 6);
	uint64_t entry_size = cursor_u16(&elf), count = cursor_u16(&elf);
	for (cursor_seek(&elf, table); count-- && !elf.failed;) {
		struct cursor entry = cursor_sub(&elf, entry_size);
		uint32_t type = cursor_u32(&entry), flags = word == 8 ? cursor_u32(&entry) : 0;
		cursor_skip(&entry, word);
		uint64_t address = cursor_uint(&entry, word);
		cursor_skip(&entry, 2 * word);
		uint64_t end = address + cursor_uint(&entry, word);
		flags = word == 8 ? flags : cursor_u32(&entry);
		for (size_t i = 0; i < COUNT_OF(PAGE_SIZES) && type == PT_LOAD && (flags & PF_X); i++) {
			uint64_t start = address - address % PAGE_SIZES[i];
			if (ALIGN_UP(end, PAGE_SIZES[i]) - start == length) {
				*rel_addr = start - objfile_identity(debug)->image_base;
				return;
			}
		}
	}
}

bool binaries_describe(struct binaries *binaries, const struct file_mapping *mapping, pc_mapping_event *event)
{
	AUTO_FREE char *key = mapping->build_id
	                          ? text_format("%s:%s", mapping->build_id, mapping->path)
	                          : text_format("inode %" PRIu64 ":%s", mapping->inode, mapping->path);
	uint32_t row = text_table_add(&binaries->keys, key);
	if (row == binaries->found.count) {
		struct arena *arena = &binaries->keys.arena;
		struct binary binary = {{sizeof(pc_module), .path = arena_text(arena, mapping->path),
		                         .format = mapping->build_id ? "elf" : NULL,
		                         .code_id = arena_text(arena, mapping->build_id)}};
		find_file(binaries, mapping, &binary);
		vec_push(&binaries->found, binary);
	}
	struct binary *binary = &binaries->found.items[row];
	*event = (pc_mapping_event){PC_EVENT(pc_mapping_event, PC_EVENT_MAPPING, mapping->time_ns),
	                            .pid = mapping->pid,
	                            .start = mapping->start,
	                            .end = mapping->end,
	                            .rel_addr = mapping->file_offset,
	                            .module = &binary->module};
	if (binary->file)
		objfile_rel_addr_of_offset(binary->file, mapping->file_offset, &event->rel_addr);
	else if (binary->debug && objfile_format(binary->debug) == OBJFILE_ELF)
		place_by_debug_file(binary->debug, mapping->end - mapping->start, &event->rel_addr);
	return binary->file;
}

void binaries_finish(struct binaries *binaries)
{
	const struct binary *refused = NULL, *unproven = NULL;
	size_t refused_count = 0, unproven_count = 0;
	vec_each (binary, &binaries->found) {
		if (!binary->file && binary->refusal && refused_count++ == 0)
			refused = binary;
		if (binary->file && binary->is_unproven && unproven_count++ == 0)
			unproven = binary;
	}
	if (refused)
		emit_note(
			binaries->sink,
			"%s on this machine was not used for names: %s, which has no build id for it (%zu such files). "
			"Put the files that ran in a --symbol-dir",
			refused->module.path, refused->refusal, refused_count);
	if (unproven)
		emit_note(
			binaries->sink,
			"the names in %s are right only if it is the build that ran: the recording has no build id for "
			"it (%zu such files)",
			unproven->module.path, unproven_count);
}
