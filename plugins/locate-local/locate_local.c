// Offers the places on this machine where a module's files may be, likeliest first. Whoever asks checks
// each file's identity, so a wrong guess costs only time.
#include "base/hash.h"
#include "os/system.h"
#include "symstore/symstore.h"
#include <profcore/profcore.h>

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

struct search {
	const pc_file_query *query;
	pc_accept_fn *accept;
	void *context;
	bool found;
	struct text_table offered;
	struct arena texts;
	const char *name;                // of the module's file, or NULL
	const char *build_id;            // of the wanted file, or NULL
	VEC(const char *) roots;         // prefixes that turn the process's paths into ours
	VEC(const char *) binaries;      // where the module, or the file that asks, may be
	VEC(const char *) symbol_dirs;   // the user's
	VEC(const char *) debug_folders; // the user's, then the system's
};

static void search_deinit(struct search *search)
{
	text_table_deinit(&search->offered);
	arena_deinit(&search->texts);
	vec_deinit(&search->roots);
	vec_deinit(&search->binaries);
	vec_deinit(&search->symbol_dirs);
	vec_deinit(&search->debug_folders);
}

// Takes over allocated text, or NULL, for the length of the search.
static const char *keep(struct search *search, char *text)
{
	AUTO_FREE char *owned = text;
	return arena_text(&search->texts, owned);
}

static const char *folder_of(struct search *search, const char *path)
{
	return keep(search, path_folder(path));
}

// On Windows, merely looking at \\host\share contacts the host.
static bool is_usable_path(const char *path)
{
	return path && path[0] && path[0] != '[' && !(PATH_LIST_SEPARATOR == ';' && strspn(path, "/\\") > 1);
}

PRINTF_LIKE(2, 3) static void offer(struct search *search, const char *format, ...)
{
	if (search->found)
		return;
	SCOPED(buffer) path = {0};
	va_list arguments;
	va_start(arguments, format);
	buffer_vformat(&path, format, arguments);
	va_end(arguments);
	size_t count = search->offered.texts.count;
	if (text_table_add(&search->offered, buffer_text(&path)) < count)
		return;
	// One layout's file is another's folder, and debuginfod's clients note a miss as an empty file.
	struct file_info info;
	if (file_info_get(buffer_text(&path), &info) && (info.kind == FILE_KIND_FOLDER || !info.size))
		return;
	pc_error refusal = {0};
	search->found = search->accept(search->context, buffer_text(&path), &refusal);
}

static void offer_in_symbol_dirs(struct search *search, const char *relative_path)
{
	if (relative_path)
		vec_each (folder, &search->symbol_dirs)
			offer(search, "%s/%s", *folder, relative_path);
}

static void offer_beside_binary(struct search *search, const char *relative_path)
{
	vec_each (binary, &search->binaries)
		offer(search, "%s/%s", folder_of(search, *binary), relative_path);
}

// For /a/b/c: a/b/c, b/c and c, so a symbol folder may be a copy of a whole system or of any part of it.
static void offer_tails(struct search *search, const char *path)
{
	if (!path || !search->symbol_dirs.count)
		return;
	char *tail = arena_text(&search->texts, path);
	for (char *at = tail; (at = strchr(at, '\\'));)
		*at = '/';
	while (*(tail += strspn(tail, "/"))) {
		offer_in_symbol_dirs(search, tail);
		tail += strcspn(tail, "/");
	}
}

static void offer_by_build_id(struct search *search)
{
	const char *id = search->build_id;
	if (!id)
		return;
	bool is_binary = search->query->kind == PC_FILE_BINARY;
	vec_each (folder, &search->debug_folders)
		offer(search, "%s/.build-id/%.2s/%s%s", *folder, id, id + 2, is_binary ? "" : ".debug");
	const char *key = keep(search, symstore_debuginfod_key(search->query));
	vec_each (folder, &search->symbol_dirs) {
		offer(search, "%s/%.2s/%s%s", *folder, id, id + 2, is_binary ? "" : ".debug");
		offer(search, "%s/%s", *folder, key);
		offer(search, "%s/buildid/%s", *folder, key);
	}
}

static void offer_perf_cache(struct search *search, const char *cache)
{
	const char *id = search->build_id;
	const char *entry = arena_format(&search->texts, "%s/.build-id/%.2s/%s", cache, id, id + 2);
	if (search->query->kind != PC_FILE_BINARY)
		offer(search, "%s/debug", entry);
	offer(search, "%s/elf", entry);
	offer(search, "%s/vdso", entry);
	offer(search, "%s", entry); // before Linux 4.8 the entry was the file itself
}

static void offer_caches(struct search *search)
{
	if (!search->build_id || search->found)
		return;
	const char *debuginfod = keep(search, symstore_debuginfod_cache());
	if (debuginfod)
		offer(search, "%s/%s", debuginfod, keep(search, symstore_debuginfod_key(search->query)));
	const char *home = system_variable("HOME"), *chosen = system_variable("PERF_BUILDID_DIR");
	if (chosen || home)
		offer_perf_cache(search, chosen ? chosen : keep(search, path_join(home, ".debug")));
	vec_each (folder, &search->symbol_dirs) // such as an unpacked `perf archive`
		offer_perf_cache(search, *folder);
}

static void offer_windows_store(struct search *search)
{
	const char *key = keep(search, symstore_windows_key(search->query));
	if (!key)
		return;
	offer_in_symbol_dirs(search, key);
	vec_each (folder, &search->symbol_dirs)
		if (file_is_regular(keep(search, path_join(*folder, "index2.txt")))) // marks a store of two tiers
			offer(search, "%s/%.2s/%s", *folder, key, key);
}

static void find_binary(struct search *search)
{
	const pc_module *module = search->query->module;
	if (is_usable_path(module->path))
		vec_each (root, &search->roots)
			offer(search, "%s%s", *root, module->path);
	if (search->name)
		offer_beside_binary(search, search->name);
	offer_by_build_id(search);
	offer_windows_store(search);
	offer_tails(search, module->path ? module->path : search->name);
	offer_caches(search);
}

// GDB's rules.
static void offer_debug_link(struct search *search, const char *link)
{
	const char *path = search->query->module->path;
	// A link may have the binary's own name, and then means a file in another folder.
	if (!text_equal(link, search->name))
		offer_beside_binary(search, link);
	offer_beside_binary(search, arena_format(&search->texts, ".debug/%s", link));
	if (!path || path[0] != '/') {
		offer_in_symbol_dirs(search, link);
		return;
	}
	const char *folder = folder_of(search, path), *outside_usr = text_after(folder, "/usr/");
	vec_each (root, &search->roots) {
		offer(search, "%s" SYSTEM_DEBUG_FOLDER "%s/%s", *root, folder, link);
		if (outside_usr) // /lib is a link to /usr/lib, but its debug folder is not
			offer(search, "%s" SYSTEM_DEBUG_FOLDER "/%s/%s", *root, outside_usr, link);
	}
	offer_tails(search, keep(search, path_join(folder, link)));
}

static void find_dwarf_file(struct search *search)
{
	offer_by_build_id(search);
	if (search->query->name)
		offer_debug_link(search, text_file_name(search->query->name));
	if (search->name) {
		offer_debug_link(search, arena_format(&search->texts, "%s.debug", search->name));
		offer_debug_link(search, search->name);
		offer_beside_binary(search, arena_format(&search->texts, "%s.dbg", search->name));
		offer_in_symbol_dirs(search, arena_format(&search->texts, "%s.dbg", search->name));
	}
	offer_caches(search);
}

struct listing {
	struct search *search;
	const char *folder;
};

static void offer_listed_file(void *context, const char *name)
{
	struct listing *listing = context;
	offer(listing->search, "%s/%s", listing->folder, name);
}

// The file inside need not have the binary's name: Cargo's, for one, ends in a hash.
static void offer_bundle(struct search *search, const char *bundle)
{
	struct listing listing = {search, arena_format(&search->texts, "%s/Contents/Resources/DWARF", bundle)};
	offer(search, "%s/%s", listing.folder, search->name);
	if (!search->found)
		folder_list(listing.folder, offer_listed_file, &listing);
}

static void offer_listed_bundle(void *context, const char *name)
{
	struct listing *listing = context;
	if (text_ends_with(name, ".dSYM"))
		offer_bundle(listing->search, keep(listing->search, path_join(listing->folder, name)));
}

static void find_dsym(struct search *search)
{
	vec_each (binary, &search->binaries) {
		offer_bundle(search, arena_format(&search->texts, "%s.dSYM", *binary));
		// App.app/Contents/MacOS/App has App.app.dSYM, and so for frameworks and plug-ins.
		char *folder = arena_text(&search->texts, *binary);
		for (char *slash; (slash = strrchr(folder, '/'));) {
			*slash = '\0';
			if (strchr(text_file_name(folder), '.'))
				offer_bundle(search, arena_format(&search->texts, "%s.dSYM", folder));
		}
	}
	vec_each (folder, &search->symbol_dirs) {
		offer_bundle(search, arena_format(&search->texts, "%s/%s.dSYM", *folder, search->name));
		offer_bundle(search, *folder);
		folder_list(*folder, offer_listed_bundle, &(struct listing){search, *folder});
		offer(search, "%s/%s", *folder, search->name);
	}
}

static void find_pdb(struct search *search)
{
	const pc_module *module = search->query->module;
	const char *name = symstore_debug_name(module);
	if (!name)
		return;
	offer_beside_binary(search, name);
	if (is_usable_path(module->debug_path) && path_is_absolute(module->debug_path))
		offer(search, "%s", module->debug_path);
	offer_windows_store(search);
	offer_tails(search, module->debug_path);
}

static void find_debug_file(struct search *search)
{
	const pc_module *module = search->query->module;
	if (symstore_is_format(module, "macho")) {
		if (search->name)
			find_dsym(search);
	} else if (module->debug_path && !search->query->name) {
		find_pdb(search);
	} else {
		find_dwarf_file(search);
	}
}

static void find_breakpad_file(struct search *search)
{
	const char *key = keep(search, symstore_breakpad_key(search->query));
	if (!key)
		return;
	offer_in_symbol_dirs(search, key);
	offer_in_symbol_dirs(search, text_file_name(key));
	offer_beside_binary(search, text_file_name(key));
}

static void find_related_file(struct search *search)
{
	const char *name = search->query->name;
	if (!is_usable_path(name))
		name = NULL;
	if (name && path_is_absolute(name)) {
		vec_each (root, &search->roots)
			offer(search, "%s%s", *root, name);
	} else if (name) {
		offer_beside_binary(search, name);
	}
	offer_by_build_id(search);
	if (name) {
		offer_beside_binary(search, text_file_name(name));
		offer_tails(search, name);
		if (text_ends_with(name, ".dwp"))
			offer_debug_link(search, text_file_name(name));
	}
	offer_caches(search);
}

static void add_binary(struct search *search, const char *path)
{
	vec_push(&search->binaries, path);
	// Relative names start at the real file, and a build id's entry is often a link.
	const char *real = keep(search, path_resolve(path));
	if (real && !text_equal(real, path) && !text_starts_with(path, "/proc/"))
		vec_push(&search->binaries, real);
}

static void add_symbol_dirs(struct search *search, const pc_host *host, const char *option)
{
	const char *folder;
	for (size_t i = 0; (folder = host->option_text(host, option, i)); i++) {
		vec_push(&search->symbol_dirs, folder);
		vec_push(&search->debug_folders, folder);
	}
}

static void gather_places(struct search *search, const pc_host *host)
{
	const pc_file_query *query = search->query;
	const pc_module *module = query->module;
	const char *path = module->path ? module->path : module->name;
	search->name = is_usable_path(path) ? text_file_name(path) : NULL;
	search->build_id = keep(search, symstore_build_id(query));
	if (module->root)
		vec_push(&search->roots, module->root);
	// Without an id, nothing would tell a container's file from ours of the same path.
	if (!module->root || module->code_id || module->debug_id)
		vec_push(&search->roots, "");
	if (query->beside)
		add_binary(search, query->beside);
	if (is_usable_path(module->path))
		vec_each (root, &search->roots)
			add_binary(search, arena_format(&search->texts, "%s%s", *root, module->path));
	add_symbol_dirs(search, host, "profcore.symbol_dir");
	add_symbol_dirs(search, host, "folder");
	vec_each (root, &search->roots)
		vec_push(&search->debug_folders, arena_format(&search->texts, "%s" SYSTEM_DEBUG_FOLDER, *root));
}

static bool find(void *self, const pc_file_query *query, pc_accept_fn *accept, void *context)
{
	SCOPED(search) search = {.query = query, .accept = accept, .context = context};
	gather_places(&search, self);
	if (query->kind == PC_FILE_BINARY)
		find_binary(&search);
	else if (query->kind == PC_FILE_DEBUG)
		find_debug_file(&search);
	else if (query->kind == PC_FILE_BREAKPAD)
		find_breakpad_file(&search);
	else if (query->kind == PC_FILE_RELATED)
		find_related_file(&search);
	return search.found;
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_option options[] = {
		{"folder", "Another folder to search as --symbol-dir is", PC_OPTION_PATH, PC_OPTION_LIST,
	     .flag = "--breakpad-symbol-dir --simpleperf-binary-cache"},
	};
	static const pc_locator locator = {sizeof locator, .find = find};
	static const pc_interface interfaces[] = {{PC_LOCATOR, &locator}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "locate-local",
		.summary = "Finds binaries and debug files on this machine",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
		.priority = 100,
		PC_OPTIONS(options),
	};
	return &plugin;
}
