#include "catalog.h"

#include "option.h"
#include "os/file.h"
#include "os/system.h"

struct visit {
	struct catalog *catalog;
	const char *folder;
};

static void add_plugin(struct catalog *catalog, struct plugin *plugin)
{
	vec_each (known, &catalog->plugins) {
		if (names_match((*known)->about.name, plugin->about.name)) {
			// Flags that were read already may point into the loser.
			vec_push(&catalog->replaced, plugin->was_not_built ? plugin : *known);
			*known = plugin->was_not_built ? *known : plugin;
			return;
		}
	}
	vec_push(&catalog->plugins, plugin);
}

static void visit_file(void *context, const char *name)
{
	struct visit *visit = context;
	// The build leaves such a file for each plugin that it lacks, empty unless a library was missing.
	bool was_not_built = text_ends_with(name, PROFCORE_ABSENT_SUFFIX);
	if (name[0] == '.' || (!was_not_built && !text_ends_with(name, PROFCORE_PLUGIN_SUFFIX)))
		return;
	AUTO_FREE char *path = path_join(visit->folder, name);
	struct plugin *plugin = plugin_create(path);
	struct file_info mark;
	plugin->was_not_built = was_not_built;
	visit->catalog->lacks_plugins |= was_not_built && file_info_get(path, &mark) && mark.size;
	if (was_not_built)
		plugin->problem =
			arena_format(&plugin->arena, "%s was not built for this system", plugin->about.name);
	else if (!manifest_read(plugin))
		plugin_load(plugin);
	add_plugin(visit->catalog, plugin);
}

struct plugin *catalog_add_file(struct catalog *catalog, const char *path, pc_error *error)
{
	AUTO_FREE char *folder = path_folder(path);
	AUTO_FREE char *resolved = file_is_regular(path) ? path_resolve(folder) : NULL;
	if (!resolved) {
		error_set(error, "there is no file %s; give the path of a plugin's " PROFCORE_PLUGIN_SUFFIX " file",
		          path);
		return NULL;
	}
	AUTO_FREE char *full_path = path_join(resolved, text_file_name(path));
	struct plugin *plugin = plugin_create(full_path);
	add_plugin(catalog, plugin);
	if (plugin_load(plugin))
		return plugin;
	error_set(error, "%s", plugin->problem);
	return NULL;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp((*(struct plugin *const *)a)->about.name, (*(struct plugin *const *)b)->about.name);
}

bool catalog_add_folder(struct catalog *catalog, const char *folder, pc_error *error)
{
	AUTO_FREE char *resolved = path_resolve(folder);
	vec_each (known, &catalog->folders)
		if (text_equal(*known, resolved))
			return true;
	if (!resolved || !folder_list(resolved, visit_file, &(struct visit){catalog, resolved}))
		return fail(error, "cannot read the plugin folder %s; check that it exists", folder);
	vec_push(&catalog->folders, arena_text(&catalog->arena, resolved));
	vec_sort(&catalog->plugins, compare_names);
	return true;
}

char *catalog_bundled_path(const char *name)
{
	AUTO_FREE char *program = system_executable_path();
	AUTO_FREE char *folder = program ? path_folder(program) : NULL;
	// The checker lies among the plugins.
	const char *way =
		program && text_equal(text_file_name(program), PROFCORE_CHECKER) ? "." : "../" PROFCORE_PLUGIN_DIR;
	return folder ? text_format("%s/%s/%s", folder, way, name) : NULL;
}

void catalog_init(struct catalog *catalog)
{
	*catalog = (struct catalog){0};
	pc_error ignored; // a missing folder shows as a missing plugin
	AUTO_FREE char *bundled = catalog_bundled_path(".");
	if (bundled)
		catalog_add_folder(catalog, bundled, &ignored);
	// From the end, so that the first folder wins, as on PATH.
	AUTO_FREE char *search_path = text_copy(system_variable("PROFCORE_PLUGIN_PATH"));
	for (char *separator = search_path; separator;) {
		separator = strrchr(search_path, PATH_LIST_SEPARATOR);
		const char *folder = separator ? separator + 1 : search_path;
		if (*folder)
			catalog_add_folder(catalog, folder, &ignored);
		if (separator)
			*separator = '\0';
	}
}

void catalog_deinit(struct catalog *catalog)
{
	vec_each (plugin, &catalog->plugins)
		plugin_destroy(*plugin);
	vec_each (plugin, &catalog->replaced)
		plugin_destroy(*plugin);
	vec_deinit(&catalog->plugins);
	vec_deinit(&catalog->replaced);
	vec_deinit(&catalog->folders);
	arena_deinit(&catalog->arena);
}

struct plugin *catalog_find(const struct catalog *catalog, const char *name)
{
	vec_each (plugin, &catalog->plugins)
		if (names_match((*plugin)->about.name, name))
			return *plugin;
	return NULL;
}
