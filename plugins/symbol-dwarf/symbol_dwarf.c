// Names, inlined functions, files and lines for ELF, Mach-O and PE modules.
#include "base/text.h"
#include "definitions.h"
#include "doctor.h"
#include "resolver.h"

struct handle {
	const pc_host *host;
	struct resolver resolver;
	struct definitions definitions;
	bool has_resolver, has_warned;
};

static void *open_module(void *self, const pc_module *module, pc_error *error)
{
	// Windows' kernel and drivers are ordinary PE files. Linux patches and moves its own code.
	if (module->kind != PC_MODULE_FILE &&
	    !(module->kind == PC_MODULE_KERNEL && text_equal(module->format, "pe")))
		return NULL;
	struct handle *handle = NEW(struct handle);
	handle->host = self;
	pc_error cause;
	if (!module_files_init(&handle->resolver.files, self, module, &cause)) {
		*error = cause;
		free(handle);
		return NULL;
	}
	return handle;
}

static void lookup(void *opened, const uint64_t *rel_addrs, size_t count, pc_answer_fn *answer, void *context)
{
	struct handle *handle = opened;
	const pc_host *host = handle->host;
	// Not in open, since a module may be opened only to find a symbol in it.
	if (!handle->has_resolver)
		resolver_init(&handle->resolver, host);
	handle->has_resolver = true;
	for (size_t i = 0; i < count && !host->interrupted(host); i++) {
		pc_location location;
		if (resolver_find(&handle->resolver, rel_addrs[i], &location))
			answer(context, i, &location);
	}
	if (handle->resolver.files.debug) // the core keeps the answers
		objfile_evict(handle->resolver.files.debug);
	const char *problem = resolver_problem(&handle->resolver);
	if (problem && !handle->has_warned)
		host->log(host, PC_LOG_WARNING, "%s lacks some lines and inlined functions: %s",
		          handle->resolver.files.module.name, problem);
	handle->has_warned = problem;
}

static void close_module(void *opened)
{
	struct handle *handle = opened;
	definitions_deinit(&handle->definitions);
	resolver_deinit(&handle->resolver);
	free(handle);
}

static size_t read_code(void *opened, uint64_t rel_addr, void *bytes, size_t capacity)
{
	const struct handle *handle = opened;
	const struct objfile *binary = handle->resolver.files.binary;
	struct span code = binary ? objfile_bytes_at(binary, rel_addr) : (struct span){0};
	copy_bytes(bytes, code.data, MIN(code.size, capacity));
	return MIN(code.size, capacity);
}

static bool find_symbol(void *opened, const char *name, uint64_t *rel_addr)
{
	struct handle *handle = opened;
	return definitions_find(&handle->definitions, &handle->resolver.files, name, rel_addr);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_symbolizer symbolizer = {
		.size = sizeof symbolizer,
		.open = open_module,
		.lookup = lookup,
		.close = close_module,
		.read_code = read_code,
		.find_symbol = find_symbol,
	};
	static const pc_doctor doctor = {.size = sizeof doctor, .examine_binary = doctor_examine_binary};
	static const pc_interface interfaces[] = {{PC_SYMBOLIZER, &symbolizer}, {PC_DOCTOR, &doctor}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "symbol-dwarf",
		.summary = "Names code from symbol tables, DWARF and Go's tables, in ELF, Mach-O and PE files",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
		.priority = 50,
	};
	return &plugin;
}
