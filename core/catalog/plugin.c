#include "plugin.h"

#include "base/words.h"
#include "loader.h"
#include "option.h"
#include "os/file.h"
#include "sized.h"

#define TABLE(member) offsetof(struct plugin_tables, member), sizeof(pc_##member)
#define AT(function) offsetof(struct plugin_tables, function)

// The interfaces that the core calls. Plugins may offer each other any further ones.
static const struct kind {
	const char *id;
	size_t offset, size;
	size_t required[4]; // the functions that may not be NULL
} kinds[] = {
	{PC_BACKEND, TABLE(backend), {AT(backend.start), AT(backend.attach), AT(backend.poll), AT(backend.stop)}},
	{PC_COMPANION, TABLE(companion), {AT(companion.start)}},
	{PC_SOURCE, TABLE(source), {AT(source.start)}},
	{PC_SELECTOR, TABLE(selector), {AT(selector.select)}},
	{PC_IMPORTER, TABLE(importer), {AT(importer.probe), AT(importer.import)}},
	{PC_STAGE, TABLE(stage), {AT(stage.open)}},
	{PC_UNWINDER, TABLE(unwinder), {AT(unwinder.open), AT(unwinder.walk), AT(unwinder.close)}},
	{PC_LOCATOR, TABLE(locator), {AT(locator.find)}},
	{PC_SYMBOLIZER, TABLE(symbolizer), {AT(symbolizer.open), AT(symbolizer.lookup), AT(symbolizer.close)}},
	{PC_INSPECTOR, TABLE(inspector), {AT(inspector.inspect)}},
	{PC_SUMMARY, TABLE(summary), {AT(summary.write)}},
	{PC_OUTPUT, TABLE(output), {AT(output.write)}},
	{PC_LISTENER, TABLE(listener), {AT(listener.start)}},
	{PC_VIEWER, TABLE(viewer), {AT(viewer.serve)}},
	{PC_COMMAND, TABLE(command), {AT(command.run)}},
};

struct plugin *plugin_create(const char *path)
{
	struct plugin *plugin = NEW(struct plugin);
	const char *name = text_file_name(path), *suffix = strrchr(name, '.');
	plugin->path = arena_text(&plugin->arena, path);
	plugin->about.name = arena_text_n(&plugin->arena, name, suffix ? (size_t)(suffix - name) : strlen(name));
	plugin->about.summary = "";
	return plugin;
}

void plugin_destroy(struct plugin *plugin)
{
	vec_deinit(&plugin->options);
	vec_deinit(&plugin->interfaces);
	arena_deinit(&plugin->arena);
	free(plugin);
}

const pc_interface *plugin_offers(const struct plugin *plugin, const char *id)
{
	vec_each (interface, &plugin->interfaces)
		if (text_equal(interface->id, id))
			return interface;
	return NULL;
}

bool plugin_writes_files(const struct plugin *plugin)
{
	return plugin->about.extensions &&
	       (plugin_offers(plugin, PC_OUTPUT) || plugin_offers(plugin, PC_LISTENER));
}

size_t plugin_match_extension(const struct plugin *plugin, const char *path)
{
	size_t longest = 0, length = strlen(path);
	for (struct word word = {plugin->about.extensions}; word_next(&word);) {
		AUTO_FREE char *plain = text_copy_n(word.text, word.length);
		AUTO_FREE char *compressed = text_format("%s.gz", plain);
		const char *endings[] = {plain, compressed};
		for (size_t i = 0; i < COUNT_OF(endings); i++)
			if (length >= strlen(endings[i]) && names_match(path + length - strlen(endings[i]), endings[i]))
				longest = MAX(longest, strlen(endings[i]));
	}
	return longest;
}

void plugin_add_common_options(struct plugin *plugin)
{
	bool has_path = false;
	vec_each (option, &plugin->options)
		has_path |= text_equal(option->name, "path");
	struct word extension = {plugin->about.extensions};
	if (plugin_writes_files(plugin) && !has_path && word_next(&extension)) {
		const char *path = arena_format(&plugin->arena, "profile%.*s", (int)extension.length, extension.text);
		vec_push(&plugin->options,
		         (pc_option){"path", "The file to write", PC_OPTION_PATH, .default_value = path});
	}
	vec_push(&plugin->options,
	         (pc_option){"enabled", "No leaves this plugin out", PC_OPTION_BOOL, .default_value = "yes"});
}

static bool take_table(struct plugin *plugin, const pc_interface *entry)
{
	if (!entry->table)
		return false;
	char *tables = (char *)&plugin->tables;
	for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
		if (!text_equal(entry->id, kind->id))
			continue;
		sized_copy(tables + kind->offset, kind->size, entry->table, *(const uint32_t *)entry->table);
		for (size_t i = 0; i < COUNT_OF(kind->required) && kind->required[i]; i++)
			if (!*(void (**)(void))(void *)(tables + kind->required[i]))
				return false;
	}
	return true;
}

static bool take_tables(struct plugin *plugin, const pc_plugin *about, pc_error *error)
{
	bool has_manifest = plugin->interfaces.count;
	for (const pc_interface *entry = about->interfaces; entry && entry->id; entry++) {
		if (!take_table(plugin, entry))
			return fail(error, "its %s table lacks a required function, or its size is not set", entry->id);
		pc_interface *known = (pc_interface *)plugin_offers(plugin, entry->id);
		if (known)
			known->table = entry->table;
		else if (!has_manifest)
			vec_push(&plugin->interfaces, *entry);
	}
	vec_each (interface, &plugin->interfaces)
		if (!interface->table)
			return fail(error, "its manifest is out of date; delete the manifest");
	return plugin->interfaces.count || fail(error, "it offers no interface");
}

static pc_option declared_option(const pc_plugin *about, size_t index)
{
	pc_option option;
	sized_copy(&option, sizeof option, (const char *)about->options + index * about->option_size,
	           about->option_size);
	option.flags &= PC_OPTION_LIST | PC_OPTION_SECRET;
	return option;
}

static bool check_options(const pc_plugin *about, pc_error *error)
{
	if (about->option_count && !about->options)
		return fail(error, "it counts options and gives none; use PC_OPTIONS");
	for (size_t i = 0; i < about->option_count; i++) {
		pc_option option = declared_option(about, i);
		int64_t number;
		if (!option.name || option.type > PC_OPTION_SIZE)
			return fail(error, "its option %zu has no name or an unknown type", i + 1);
		if (option.default_value && !option_parse(&option, option.default_value, &number, error))
			return fail_within(error, "the default of its option %s", option.name);
	}
	return true;
}

static bool load(struct plugin *plugin, pc_error *error)
{
	if (!file_is_regular(plugin->path))
		return fail(error, "it is not a regular file");
	const pc_plugin *descriptor = loader_open(plugin->path, error);
	if (!descriptor)
		return false;
	if (descriptor->abi_version != PC_ABI_VERSION)
		return fail(error, "it was built for ABI version %u and this profcore has version %d; rebuild it",
		            descriptor->abi_version, PC_ABI_VERSION);
	pc_plugin about;
	SIZED_COPY(&about, descriptor);
	if (!about.name)
		return fail(error, "its descriptor has no name, or its size is not set; use PC_PLUGIN_INIT");
	if (!names_match(about.name, plugin->about.name))
		return fail(error, "it calls itself %s; name its file %s" PROFCORE_PLUGIN_SUFFIX, about.name,
		            about.name);
	if (!take_tables(plugin, &about, error) || !check_options(&about, error))
		return false;
	plugin->about.create = about.create;
	plugin->about.destroy = about.destroy;
	// Settings already point into what a manifest said.
	if (plugin->options.count)
		return true;
	plugin->about = about;
	plugin->about.summary = about.summary ? about.summary : "";
	for (size_t i = 0; i < about.option_count; i++)
		vec_push(&plugin->options, declared_option(&about, i));
	plugin_add_common_options(plugin);
	return true;
}

bool plugin_load(struct plugin *plugin)
{
	if (plugin->is_loaded || plugin->problem)
		return plugin->is_loaded;
	pc_error error;
	plugin->is_loaded = load(plugin, &error);
	if (!plugin->is_loaded)
		plugin->problem = arena_format(&plugin->arena, "cannot load %s: %s", plugin->path, error.message);
	return plugin->is_loaded;
}
