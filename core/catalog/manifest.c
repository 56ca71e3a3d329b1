// NAME.manifest, beside the plugin: its descriptor as JSON. It counts while the plugin's file has the
// same date, or, as copying may reset dates, the same bytes.
#include "plugin.h"

#include "base/hash.h"
#include "os/file.h"
#include <cjson/cJSON.h>

static char *manifest_path(const struct plugin *plugin)
{
	AUTO_FREE char *folder = path_folder(plugin->path);
	return text_format("%s/%s.manifest", folder, plugin->about.name);
}

static const char *get_text(struct plugin *plugin, const cJSON *object, const char *key)
{
	return arena_text(&plugin->arena, cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, key)));
}

// Numbers are kept as text, as a JSON number would not hold 64 bits.
static int64_t get_number(const cJSON *object, const char *key)
{
	const char *text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, key));
	return text ? strtoll(text, NULL, 10) : 0;
}

static void put_text(cJSON *object, const char *key, const char *text)
{
	if (text && !cJSON_AddStringToObject(object, key, text))
		mem_exhausted();
}

static void put_number(cJSON *object, const char *key, int64_t number)
{
	AUTO_FREE char *text = text_format("%" PRId64, number);
	put_text(object, key, number ? text : NULL);
}

static int64_t hash_file(const char *path)
{
	SCOPED(mapped_file) file = {0};
	pc_error ignored; // loading it then says what is wrong
	mapped_file_init(&file, path, &ignored);
	return (int64_t)hash_bytes(0, file.bytes.data, file.bytes.size);
}

static bool is_current(const struct plugin *plugin, const cJSON *root)
{
	struct file_info library;
	return file_info_get(plugin->path, &library) && get_number(root, "abi_version") == PC_ABI_VERSION &&
	       library.size == (uint64_t)get_number(root, "file_size") &&
	       (library.modified_ns == (uint64_t)get_number(root, "modified_ns") ||
	        hash_file(plugin->path) == get_number(root, "hash"));
}

static void take_manifest(struct plugin *plugin, const cJSON *root)
{
	const char *summary = get_text(plugin, root, "summary");
	plugin->about.summary = summary ? summary : "";
	plugin->about.extensions = get_text(plugin, root, "extensions");
	plugin->about.flags = (uint32_t)get_number(root, "flags");
	plugin->about.priority = (int32_t)get_number(root, "priority");
	const cJSON *entry;
	cJSON_ArrayForEach(entry, cJSON_GetObjectItemCaseSensitive(root, "interfaces"))
	{
		vec_push(&plugin->interfaces,
		         (pc_interface){arena_text(&plugin->arena, entry->string ? entry->string : "")});
	}
	cJSON_ArrayForEach(entry, cJSON_GetObjectItemCaseSensitive(root, "options"))
	{
		pc_option option = {
			.name = arena_text(&plugin->arena, entry->string ? entry->string : ""),
			.help = get_text(plugin, entry, "help"),
			.type = (uint32_t)get_number(entry, "type"),
			.flags = (uint32_t)get_number(entry, "flags"),
			.default_value = get_text(plugin, entry, "default"),
			.choices = get_text(plugin, entry, "choices"),
			.minimum = get_number(entry, "minimum"),
			.maximum = get_number(entry, "maximum"),
			.flag = get_text(plugin, entry, "flag"),
			.environment = get_text(plugin, entry, "environment"),
			.implies = get_text(plugin, entry, "implies"),
		};
		vec_push(&plugin->options, option);
	}
	plugin_add_common_options(plugin);
}

bool manifest_read(struct plugin *plugin)
{
	AUTO_FREE char *path = manifest_path(plugin);
	SCOPED(buffer) text = {0};
	pc_error ignored;
	cJSON *root = file_read_all(path, &text, &ignored) ? cJSON_Parse(buffer_text(&text)) : NULL;
	bool usable = root && is_current(plugin, root);
	if (usable)
		take_manifest(plugin, root);
	cJSON_Delete(root);
	return usable;
}

bool manifest_write(const struct plugin *plugin, pc_error *error)
{
	struct file_info library = {0};
	file_info_get(plugin->path, &library);
	cJSON *root = cJSON_CreateObject();
	put_number(root, "abi_version", PC_ABI_VERSION);
	put_number(root, "file_size", (int64_t)library.size);
	put_number(root, "modified_ns", (int64_t)library.modified_ns);
	put_number(root, "hash", hash_file(plugin->path));
	put_text(root, "summary", plugin->about.summary);
	put_text(root, "extensions", plugin->about.extensions);
	put_number(root, "flags", plugin->about.flags);
	put_number(root, "priority", plugin->about.priority);
	cJSON *interfaces = cJSON_AddObjectToObject(root, "interfaces");
	vec_each (interface, &plugin->interfaces)
		put_text(interfaces, interface->id, "");
	cJSON *options = cJSON_AddObjectToObject(root, "options");
	for (size_t i = 0; i < plugin->about.option_count; i++) {
		const pc_option *option = &plugin->options.items[i];
		cJSON *entry = cJSON_AddObjectToObject(options, option->name);
		put_text(entry, "help", option->help);
		put_number(entry, "type", option->type);
		put_number(entry, "flags", option->flags);
		put_text(entry, "default", option->default_value);
		put_text(entry, "choices", option->choices);
		put_number(entry, "minimum", option->minimum);
		put_number(entry, "maximum", option->maximum);
		put_text(entry, "flag", option->flag);
		put_text(entry, "environment", option->environment);
		put_text(entry, "implies", option->implies);
	}
	AUTO_FREE char *text = cJSON_PrintUnformatted(root);
	cJSON_Delete(root);
	if (!text)
		mem_exhausted();
	AUTO_FREE char *path = manifest_path(plugin);
	SCOPED(new_file) file = {0};
	return new_file_init(&file, path, 0, error) && new_file_write(&file, text, strlen(text), error) &&
	       new_file_publish(&file, error);
}
