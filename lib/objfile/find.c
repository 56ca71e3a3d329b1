// Opening files by path, and only those that are the module asked for.
#include "objfile/internal.h"
#include "os/pinned_file.h"

// Hands the mapping over to the file, if there is one.
static struct objfile *adopt(struct objfile *file, struct mapped_file *mapping, const char *path)
{
	if (!file) {
		mapped_file_deinit(mapping);
		return NULL;
	}
	mapped_file_spare_mount(mapping, path);
	file->mapping = *mapping;
	vec_each (section, &file->sections)
		section->contents.is_mapped = true;
	file->path = arena_text(&file->arena, path);
	return file;
}

struct objfile *objfile_open_path(const char *path, const char *arch, pc_error *error)
{
	struct mapped_file mapping = {0};
	if (!mapped_file_init(&mapping, path, error))
		return NULL;
	return adopt(objfile_open(mapping.bytes, arch, error), &mapping, path);
}

static bool is_given(const char *text)
{
	return text && *text;
}

static char lower_case(char character)
{
	return character >= 'A' && character <= 'Z' ? (char)(character - 'A' + 'a') : character;
}

size_t id_common_length(const char *a, const char *b)
{
	size_t length = 0;
	while (a[length] && lower_case(a[length]) == lower_case(b[length]))
		length++;
	return length;
}

// perf pads a short build id with zeros to 20 bytes, and cuts a longer one.
static bool same_id(const char *recorded, const char *actual, bool is_build_id)
{
	size_t common = id_common_length(recorded, actual);
	if (!recorded[common] && !actual[common])
		return true;
	if (!is_build_id || strlen(recorded) != 40)
		return false;
	return common == 40 || (!actual[common] && strspn(recorded + common, "0") == 40 - common);
}

static bool check_id(const char *recorded, const char *actual, bool is_build_id, pc_error *error)
{
	if (!actual)
		return fail(error, "it has no id, and the module's is %s", recorded);
	return same_id(recorded, actual, is_build_id) ||
	       fail(error, "its id is %s, and the module's is %s", actual, recorded);
}

// Every file that stands for a module passes through here. `is_pinned` bytes were taken when the module was
// mapped, so they need no id. They may still be those of a newer file at the same path.
static bool check_identity(const struct objfile *file, const pc_module *module, bool is_pinned,
                           pc_error *error)
{
	const pc_module *own = &file->identity;
	// A PE file's code id is only a time stamp and a size, so its GUID counts for more.
	bool by_debug_id = is_given(module->debug_id) &&
	                   (!is_given(module->code_id) || (file->format == OBJFILE_PE && own->debug_id));
	if (by_debug_id)
		return check_id(module->debug_id, own->debug_id, false, error);
	if (is_given(module->code_id))
		return check_id(module->code_id, own->code_id, file->format == OBJFILE_ELF, error);
	if (is_given(module->file_key) && !is_pinned)
		return fail(error, "the module has no id to show that this is the file that ran");
	if (is_given(module->format) && !text_equal(module->format, own->format))
		return fail(error, "its format is %s, and the module's is %s", own->format, module->format);
	if (is_given(module->arch) && own->arch && !text_equal(module->arch, own->arch))
		return fail(error, "it is for %s, and the module is for %s", own->arch, module->arch);
	return true;
}

static struct objfile *open_thin_matching(struct span bytes, const pc_module *module, bool is_pinned,
                                          pc_error *error)
{
	struct objfile *file = file_open_thin(bytes, error);
	if (!file || check_identity(file, module, is_pinned, error))
		return file;
	objfile_close(file);
	return NULL;
}

// A fat file's slice is picked by its identity, since two may be for one CPU, as arm64 and arm64e are.
static struct objfile *open_bytes_matching(struct span bytes, const pc_module *module, bool is_pinned,
                                           pc_error *error)
{
	struct span slice;
	if (!macho_slice(bytes, 0, &slice))
		return open_thin_matching(bytes, module, is_pinned, error);
	struct objfile *file = NULL;
	for (unsigned i = 0; !file && macho_slice(bytes, i, &slice); i++)
		file = open_thin_matching(slice, module, is_pinned, error);
	return file;
}

struct objfile *objfile_open_matching(const char *path, const pc_module *module, pc_error *error)
{
	struct mapped_file mapping = {0};
	if (!mapped_file_init(&mapping, path, error))
		return NULL;
	const char *uuid = module->code_id ? module->code_id : module->debug_id;
	struct objfile *file = span_starts_with(mapping.bytes, "dyld_v1")
	                           ? dyld_cache_open_image(mapping.bytes, path, uuid, error)
	                           : open_bytes_matching(mapping.bytes, module, false, error);
	return adopt(file, &mapping, path);
}

struct search {
	const pc_module *module;
	struct objfile *found;
	pc_error first_refusal;
};

static bool accept_binary(void *context, const char *path, pc_error *refusal)
{
	struct search *search = context;
	search->found = objfile_open_matching(path, search->module, refusal);
	if (!search->found && !search->first_refusal.message[0])
		error_set(&search->first_refusal, "%s was not used: %s", path, refusal->message);
	return search->found;
}

static bool search_shared_caches(const pc_host *host, struct search *search)
{
	static const char *const folders[] = {"/System/Volumes/Preboot/Cryptexes/OS/System/Library/dyld",
	                                      "/System/Library/dyld", "/private/var/db/dyld"};
	static const char *const cpus[] = {"arm64e", "x86_64h", "x86_64"};
	for (size_t i = 0; i < COUNT_OF(folders) * COUNT_OF(cpus); i++) {
		AUTO_FREE char *path =
			text_format("%s/dyld_shared_cache_%s", folders[i / COUNT_OF(cpus)], cpus[i % COUNT_OF(cpus)]);
		pc_file_query query = {sizeof query, PC_FILE_RELATED, search->module, path};
		if (host->locate(host, &query, accept_binary, search))
			return true;
	}
	return false;
}

struct objfile *objfile_open_module(const pc_host *host, const pc_module *module, pc_error *error)
{
	struct search search = {.module = module};
	struct span pinned = {0};
	pinned.data = host->module_contents(host, module, &pinned.size);
	if (pinned.data) {
		pc_error refusal;
		search.found = open_bytes_matching(pinned, module, true, &refusal);
		if (search.found)
			return search.found;
		error_set(&search.first_refusal, "%s was not used: %s", module->path ? module->path : "its file",
		          refusal.message);
	}
	pc_file_query query = {sizeof query, PC_FILE_BINARY, module};
	if (host->locate(host, &query, accept_binary, &search) ||
	    (text_equal(module->format, "macho") && search_shared_caches(host, &search)))
		return search.found;
	if (search.first_refusal.message[0])
		error_set(error, "%s; put the right file in a --symbol-dir", search.first_refusal.message);
	else
		error_set(error, "its file was not found; put a copy in a --symbol-dir");
	return NULL;
}
