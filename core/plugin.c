#include "plugin.h"

#include "loader.h"
#include "option.h"
#include "os/file.h"
#include "sized.h"

#define TABLE(id, member) \
	{ \
		id, offsetof(struct plugin_tables, member), sizeof(pc_##member) \
	}

static const struct {
	const char *id;
	size_t offset, size;
} interfaces[INTERFACE_COUNT] = {
	TABLE(PC_BACKEND, backend),   TABLE(PC_COMPANION, companion), TABLE(PC_IMPORTER, importer),
	TABLE(PC_UNWINDER, unwinder), TABLE(PC_LOCATOR, locator),     TABLE(PC_SYMBOLIZER, symbolizer),
	TABLE(PC_OUTPUT, output),     TABLE(PC_LISTENER, listener),   TABLE(PC_VIEWER, viewer),
	TABLE(PC_COMMAND, command),   TABLE(PC_DOCTOR, doctor),
};

const char *interface_id(enum interface interface)
{
	return interfaces[interface].id;
}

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
	arena_deinit(&plugin->arena);
	free(plugin);
}

bool plugin_writes_files(const struct plugin *plugin)
{
	return plugin->about.extensions &&
	       (plugin->offers[INTERFACE_OUTPUT] || plugin->offers[INTERFACE_LISTENER]);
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

static bool has_required_functions(const struct plugin_tables *t, enum interface interface)
{
	const bool complete[INTERFACE_COUNT] = {
		[INTERFACE_BACKEND] = t->backend.start && t->backend.attach && t->backend.poll && t->backend.stop,
		[INTERFACE_COMPANION] = t->companion.start != NULL,
		[INTERFACE_IMPORTER] = t->importer.probe && t->importer.import,
		[INTERFACE_UNWINDER] = t->unwinder.open && t->unwinder.walk && t->unwinder.close,
		[INTERFACE_LOCATOR] = t->locator.find != NULL,
		[INTERFACE_SYMBOLIZER] = t->symbolizer.open && t->symbolizer.lookup && t->symbolizer.close,
		[INTERFACE_OUTPUT] = t->output.write != NULL,
		[INTERFACE_LISTENER] = t->listener.start != NULL,
		[INTERFACE_VIEWER] = t->viewer.serve != NULL,
		[INTERFACE_COMMAND] = t->command.run != NULL,
		[INTERFACE_DOCTOR] = true,
	};
	return complete[interface];
}

static bool take_tables(struct plugin *plugin, const pc_plugin *about, bool offers[INTERFACE_COUNT],
                        pc_error *error)
{
	bool any = false;
	for (const pc_interface *entry = about->interfaces; entry && entry->id; entry++) {
		for (enum interface i = 0; i < INTERFACE_COUNT; i++) {
			if (!text_equal(entry->id, interfaces[i].id))
				continue;
			if (entry->table)
				sized_copy((char *)&plugin->tables + interfaces[i].offset, interfaces[i].size, entry->table,
				           *(const uint32_t *)entry->table);
			if (!entry->table || !has_required_functions(&plugin->tables, i))
				return fail(error, "its %s table lacks a required function, or its size is not set",
				            entry->id);
			any = offers[i] = true;
		}
	}
	return any || fail(error, "it offers no interface that this profcore knows");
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
	bool offers[INTERFACE_COUNT] = {0};
	if (!take_tables(plugin, &about, offers, error) || !check_options(&about, error))
		return false;
	plugin->about.create = about.create;
	plugin->about.destroy = about.destroy;
	// Settings already point into what a manifest said.
	if (plugin->options.count)
		return memcmp(offers, plugin->offers, sizeof offers) == 0 ||
		       fail(error, "its manifest is out of date; delete the manifest");
	plugin->about = about;
	plugin->about.summary = about.summary ? about.summary : "";
	memcpy(plugin->offers, offers, sizeof offers);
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
