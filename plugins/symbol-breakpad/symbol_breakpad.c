// Names code from Breakpad's .sym files.
#include "breakpad.h"
#include "os/pinned_file.h"
#include "symstore/symstore.h"
#include <profcore/profcore.h>

struct breakpad_module {
	const pc_host *host;
	char *debug_id;
	struct mapped_file file;
	struct breakpad breakpad;
};

static void close_file(struct breakpad_module *self)
{
	breakpad_deinit(&self->breakpad);
	self->breakpad = (struct breakpad){0};
	mapped_file_deinit(&self->file);
}

static bool accept_file(void *context, const char *path, pc_error *refusal)
{
	struct breakpad_module *self = context;
	if (!mapped_file_init(&self->file, path, refusal) ||
	    !breakpad_init(&self->breakpad, self->file.bytes, self->debug_id, refusal)) {
		close_file(self);
		return false;
	}
	mapped_file_spare_mount(&self->file, path);
	if (self->breakpad.bad_count)
		self->host->log(self->host, PC_LOG_WARNING,
		                "%s is damaged or cut short: %" PRIu64 " of its lines could not be read", path,
		                self->breakpad.bad_count);
	return true;
}

static void close_module(void *handle)
{
	struct breakpad_module *self = handle;
	close_file(self);
	free(self->debug_id);
	free(self);
}

static void *open_module(void *host, const pc_module *module, pc_error *error)
{
	char *debug_id = module->kind == PC_MODULE_JIT ? NULL : symstore_debug_id(module);
	if (!debug_id)
		return NULL;
	struct breakpad_module *self = NEW(struct breakpad_module);
	*self = (struct breakpad_module){host, debug_id};
	pc_file_query query = {sizeof query, PC_FILE_BREAKPAD, module};
	if (self->host->locate(self->host, &query, accept_file, self))
		return self;
	close_module(self);
	return NULL;
}

static void lookup(void *handle, const uint64_t *rel_addrs, size_t count, pc_answer_fn *answer, void *context)
{
	struct breakpad_module *self = handle;
	pc_location location;
	for (size_t i = 0; i < count; i++)
		if (breakpad_find(&self->breakpad, rel_addrs[i], &location))
			answer(context, i, &location);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_symbolizer symbolizer = {sizeof symbolizer, .open = open_module, .lookup = lookup,
	                                         .close = close_module};
	static const pc_interface interfaces[] = {{PC_SYMBOLIZER, &symbolizer}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "symbol-breakpad",
		.summary = "Names code from Breakpad's .sym files",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
		.priority = 40,
	};
	return &plugin;
}
