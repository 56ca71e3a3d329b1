// Opening files by path, and only those that are the module asked for.
#include "objfile/internal.h"

struct objfile *objfile_open_path(const char *path, const char *arch, pc_error *error)
{
	struct mapped_file mapping = {0};
	if (!mapped_file_init(&mapping, path, error))
		return NULL;
	struct objfile *file = objfile_open(mapping.bytes, arch, error);
	if (!file) {
		mapped_file_deinit(&mapping);
		return NULL;
	}
	file->mapping = mapping;
	file->path = arena_text(&file->arena, path);
	return file;
}

static bool is_given(const char *text)
{
	return text && *text;
}

static char lower_case(char character)
{
	return character >= 'A' && character <= 'Z' ? (char)(character - 'A' + 'a') : character;
}

// perf pads a short build id with zeros to 20 bytes, and cuts a longer one.
static bool same_id(const char *recorded, const char *actual, bool is_build_id)
{
	size_t common = 0;
	while (recorded[common] && lower_case(recorded[common]) == lower_case(actual[common]))
		common++;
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

static bool check_identity(const struct objfile *file, const pc_module *module, pc_error *error)
{
	const pc_module *own = &file->identity;
	// A PE file's code id is only a time stamp and a size, so its GUID counts for more.
	bool by_debug_id = is_given(module->debug_id) &&
	                   (!is_given(module->code_id) || (file->format == OBJFILE_PE && own->debug_id));
	if (by_debug_id)
		return check_id(module->debug_id, own->debug_id, false, error);
	if (is_given(module->code_id))
		return check_id(module->code_id, own->code_id, file->format == OBJFILE_ELF, error);
	if (is_given(module->file_key))
		return fail(error, "the module has no id to show that this is the file that ran");
	if (is_given(module->format) && !text_equal(module->format, own->format))
		return fail(error, "its format is %s, and the module's is %s", own->format, module->format);
	if (is_given(module->arch) && own->arch && !text_equal(module->arch, own->arch))
		return fail(error, "it is for %s, and the module is for %s", own->arch, module->arch);
	return true;
}

struct objfile *objfile_open_matching(const char *path, const pc_module *module, pc_error *error)
{
	struct objfile *file = objfile_open_path(path, module->arch, error);
	if (!file || check_identity(file, module, error))
		return file;
	objfile_close(file);
	return NULL;
}

struct search {
	const pc_module *module;
	struct objfile *found;
	pc_error *error;
	bool has_refused;
};

static bool accept_binary(void *context, const char *path, pc_error *refusal)
{
	struct search *search = context;
	search->found = objfile_open_matching(path, search->module, refusal);
	if (!search->found && !search->has_refused) {
		error_set(search->error, "%s was not used: %s; put the right file in a --symbol-dir", path,
		          refusal->message);
		search->has_refused = true;
	}
	return search->found;
}

struct objfile *objfile_open_module(const pc_host *host, const pc_module *module, pc_error *error)
{
	struct span pinned = {0};
	pinned.data = host->module_contents(host, module, &pinned.size);
	if (pinned.data)
		return objfile_open(pinned, module->arch, error);
	struct search search = {.module = module, .error = error};
	pc_file_query query = {.size = sizeof query, .kind = PC_FILE_BINARY, .module = module};
	if (!host->locate(host, &query, accept_binary, &search) && !search.has_refused)
		error_set(error, "its file was not found; put a copy in a --symbol-dir");
	return search.found;
}
