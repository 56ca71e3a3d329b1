// A locator for a folder of files that are named by their build ids. The asker checks each one's identity.
#include <profcore/profcore.h>
#include <string.h>

static bool find(void *self, const pc_file_query *query, pc_accept_fn *accept, void *context)
{
	const pc_host *host = self;
	const char *id = query->module ? query->module->code_id : NULL,
			   *folder = host->option_text(host, "folder", 0);
	// An imported profile may hold any text as an id, "../" too.
	if (query->kind > PC_FILE_DEBUG || !folder || !id || id[strspn(id, "0123456789abcdefABCDEF")])
		return false;
	char path[4096];
	snprintf(path, sizeof path, "%s/%s", folder, id);
	pc_error refusal;
	return accept(context, path, &refusal);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_option options[] = {{"folder", "Where the files are", PC_OPTION_PATH}};
	static const pc_locator locator = {sizeof locator, .find = find};
	static const pc_interface interfaces[] = {{PC_LOCATOR, &locator}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "locate-by-id",
		.summary = "Finds binaries and debug files by build id",
		.interfaces = interfaces,
		PC_OPTIONS(options),
	};
	return &plugin;
}
