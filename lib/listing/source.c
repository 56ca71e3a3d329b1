#include "listing/source.h"

#include "listing/generated.h"
#include "os/file.h"
#include <ctype.h>

// No scripts and no data: those hold passwords, and no compiler's line table has a reason to name them.
static const char source_extensions[] =
	" c h i cc cp cpp cxx c++ hh hpp hxx h++ ii inc inl ipp tcc tpp txx def ixx cppm cu cuh ispc m mm s sx "
	"asm"
	" rs go zig swift d di nim odin cr v vala f for ftn f77 f90 f95 f03 f08 adb ads pas pp ml mli hs cmm"
	" cob cbl kt jl pyx pxd l ll y yy rl gperf pd ";

static const char *const script_extensions[][2] = {
	{PC_LANGUAGE_PYTHON, " py pyw "},
	{PC_LANGUAGE_JAVASCRIPT, " js mjs cjs jsx ts mts cts tsx "},
	{PC_LANGUAGE_JAVA, " java kt scala groovy clj "},
	{PC_LANGUAGE_RUBY, " rb rake ru erb "},
	{PC_LANGUAGE_PHP, " php phtml "},
	{PC_LANGUAGE_PERL, " pl pm t "},
};

static bool is_separator(char character)
{
	return character == '/' || (PATH_LIST_SEPARATOR == ';' && character == '\\');
}

char *path_resolve_within(const char *folder, const char *name)
{
	AUTO_FREE char *root = path_resolve(folder);
	AUTO_FREE char *joined = path_join(folder, name);
	AUTO_FREE char *path = path_resolve(joined);
	const char *rest = root && path ? text_after(path, root) : NULL;
	bool is_within = rest && (is_separator(rest[0]) || is_separator(rest[-1]));
	return is_within && file_is_regular(path) ? text_copy(path) : NULL;
}

static bool has_extension(const char *path, const char *extensions)
{
	const char *extension = strrchr(text_file_name(path), '.');
	if (!extension || strchr(extension, ' '))
		return false;
	AUTO_FREE char *word = text_format(" %s ", extension + 1);
	for (char *at = word; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return strstr(extensions, word);
}

// These judge by the name alone, so links must have been resolved.
static bool looks_like_source(const char *path)
{
	if (!strchr(text_file_name(path), '.')) // the headers of the C++ library
		return text_matches(path, "*?include?c++?*") || text_matches(path, "*MSVC*?include?*");
	return has_extension(path, source_extensions);
}

static bool looks_like_script(const char *path, const char *language)
{
	for (size_t i = 0; i < COUNT_OF(script_extensions); i++)
		if (text_equal(language, script_extensions[i][0]))
			return has_extension(path, script_extensions[i][1]);
	return false;
}

struct file_search {
	const char *file;
	bool is_named, has_start;
	uint64_t function_start;
};

static void search_answer(void *context, size_t index, const pc_location *location)
{
	struct file_search *search = context;
	for (uint32_t i = 0; i < location->symbol_count; i++)
		search->is_named |= text_equal(location->symbols[i].file, search->file);
	search->has_start = location->function_size;
	search->function_start = location->function_start;
}

static bool is_named_by_module(const pc_host *host, const struct source_request *request)
{
	struct file_search search = {request->file};
	if (request->module)
		host->symbolize(host, request->module, &request->rel_addr, 1, search_answer, &search);
	// The address may lie in lines that the function includes from another file.
	if (!search.is_named && search.has_start)
		host->symbolize(host, request->module, &(uint64_t){search.function_start}, 1, search_answer, &search);
	return search.is_named;
}

// Even to look for \\host\share would make Windows log in to that host.
static bool is_remote(const char *path)
{
	return PATH_LIST_SEPARATOR == ';' && is_separator(path[0]) && (is_separator(path[1]) || path[1] == '?');
}

static char *choose_script(const struct source_request *request, pc_error *error)
{
	AUTO_FREE char *path = path_resolve(request->file);
	if (path && looks_like_script(path, request->language))
		return text_copy(path);
	if (request->file[0] == '<' || text_starts_with(request->file, "node:"))
		error_set(error, "%s is built into the runtime or was made from a string, so it has no file",
		          request->file);
	else
		error_set(
			error,
			"%s is missing, or is not named like a script; give --source-dir its folder, or the one where "
			"a relative name starts, or use --source-map if it has moved",
			request->file);
	return NULL;
}

// --symbol-dir helps only where there is a binary to find.
static void explain_unnamed(const struct source_request *request, pc_error *error)
{
	if (!request->module || request->module->kind == PC_MODULE_KERNEL || module_is_generated(request->module))
		error_set(error, "only the profile names %s; vouch for its folder with --source-dir", request->file);
	else
		error_set(error,
		          "no debug information on this machine names %s; find the binary with --symbol-dir, "
		          "or vouch for the file's folder with --source-dir",
		          request->file);
}

// Refusals do not tell whether the file exists.
static char *choose_path(const pc_host *host, const struct source_request *request, pc_error *error)
{
	if (is_remote(request->file)) {
		error_set(error, "%s is on another machine; copy it here and use --source-map", request->file);
		return NULL;
	}
	bool is_named = is_named_by_module(host, request);
	const char *folder;
	for (size_t i = 0;
	     (is_named || request->is_in_profile) && (folder = host->option_text(host, "source_dir", i)); i++) {
		char *path = path_resolve_within(folder, request->file);
		if (path)
			return path;
	}
	if (request->language)
		return choose_script(request, error);
	if (!is_named) {
		explain_unnamed(request, error);
		return NULL;
	}
	AUTO_FREE char *path = path_resolve(request->file);
	if (path && looks_like_source(path))
		return text_copy(path);
	error_set(error,
	          "%s is missing, or is not named like source code; use --source-map if it has moved, or "
	          "vouch for its folder with --source-dir",
	          request->file);
	return NULL;
}

bool source_read(const pc_host *host, const struct source_request *request, struct buffer *text,
                 uint64_t *modified_ns, pc_error *error)
{
	AUTO_FREE char *path = choose_path(host, request, error);
	SCOPED(mapped_file) file = {0};
	if (!path || !mapped_file_init(&file, path, error))
		return false;
	if (file.bytes.size > SOURCE_MAX_SIZE)
		return fail(error, "%s is larger than %u MiB; open it in an editor", request->file,
		            SOURCE_MAX_SIZE >> 20);
	if (file.bytes.size && memchr(file.bytes.data, 0, file.bytes.size))
		return fail(error, "%s is not text; save it as UTF-8", request->file);
	*modified_ns = file.info.modified_ns;
	buffer_add(text, file.bytes.data, file.bytes.size);
	return true;
}
