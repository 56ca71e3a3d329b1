// The services of profcore/host.h.
#include "drain.h"
#include "import.h"
#include "outputs.h"
#include "symbols.h"

static struct instance *instance_of(const pc_host *host)
{
	return CONTAINER_OF(host, struct instance, host);
}

static struct app *app_of(const pc_host *host)
{
	return instance_of(host)->app;
}

static const struct setting *find_setting(const pc_host *host, const char *name)
{
	return strchr(name, '.') ? settings_find(&app_of(host)->settings, name)
	                         : section_find(instance_of(host)->section, name);
}

static const char *option_text(const pc_host *host, const char *name, size_t index)
{
	return setting_text(find_setting(host, name), index);
}

static int64_t option_number(const pc_host *host, const char *name)
{
	return setting_number(find_setting(host, name));
}

PRINTF_LIKE(3, 4) static void log_message(const pc_host *host, uint32_t level, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	log_vline(&app_of(host)->log, level, format, arguments);
	va_end(arguments);
}

static uint64_t now_ns(const pc_host *host)
{
	return clock_now_ns();
}

static bool interrupted(const pc_host *host)
{
	return app_is_interrupted(app_of(host));
}

static const uint8_t *contents(const pc_host *host, const pc_module *about, size_t *length)
{
	// Only a module that someone else holds outlives this call.
	struct module *module = about->id ? modules_intern(&app_of(host)->modules, about) : NULL;
	struct span bytes = module ? module_contents(module) : (struct span){0};
	module_release(module);
	*length = bytes.size;
	return bytes.data;
}

struct search {
	struct app *app;
	const char *wanted;
	pc_accept_fn *accept;
	void *context;
};

static bool offer(void *context, const char *path, pc_error *refusal)
{
	struct search *search = context;
	struct file_info info;
	bool exists = file_info_get(path, &info), is_regular = exists && info.kind == FILE_KIND_REGULAR;
	error_set(refusal, "%s",
	          is_regular ? "it does not match"
	          : exists   ? "not a regular file"
	                     : "no such file");
	bool accepted = is_regular && search->accept(search->context, path, refusal);
	log_line(&search->app->log, PC_LOG_DETAIL, "for %s, tried %s: %s", search->wanted, path,
	         accepted ? "used" : refusal->message);
	return accepted;
}

static bool locate(const pc_host *host, const pc_file_query *query, pc_accept_fn *accept, void *context)
{
	const pc_module *module = query->module;
	const char *wanted = !module ? NULL : module->name ? module->name : module->path;
	struct search search = {app_of(host), wanted ? wanted : "a module", accept, context};
	vec_each (locator, &search.app->active[INTERFACE_LOCATOR])
		if (instance_try_start(*locator) &&
		    (*locator)->call->locator.find((*locator)->self, query, offer, &search))
			return true;
	return false;
}

static void symbolize(const pc_host *host, const pc_module *about, const uint64_t *rel_addrs, size_t count,
                      pc_answer_fn *answer, void *context)
{
	struct module *module = locations_keep_module(&app_of(host)->locations, about);
	symbols_lookup(app_of(host), module, rel_addrs, count, answer, context);
	module_release(module);
}

static size_t read_code(const pc_host *host, const pc_module *about, uint64_t rel_addr, void *bytes,
                        size_t capacity)
{
	struct module *module = locations_keep_module(&app_of(host)->locations, about);
	size_t count = symbols_read_code(app_of(host), module, rel_addr, bytes, capacity);
	module_release(module);
	return count;
}

static const pc_profile *load_profile(const pc_host *host, const char *path, pc_error *error)
{
	struct profile *profile = import_files(app_of(host), &path, 1, NULL, error);
	return profile ? &profile->table : NULL;
}

static const pc_profile *capture_profile(const pc_host *host, uint64_t duration_ns, pc_error *error)
{
	struct app *app = app_of(host);
	struct window *window = app->live ? drain_capture(app->live, duration_ns) : NULL;
	if (!window) {
		error_set(error, "nothing is being recorded");
		return NULL;
	}
	struct profile *profile = profile_create(app, window);
	symbols_trim(app);
	return &profile->table;
}

static void release_profile(const pc_host *host, const pc_profile *profile)
{
	if (profile)
		profile_destroy(CONTAINER_OF(profile, struct profile, table));
}

static bool render(const pc_host *host, const pc_profile *profile, const char *extension, pc_bytes_fn *take,
                   void *context, pc_error *error)
{
	return outputs_render(app_of(host), profile, extension, take, context, error);
}

static bool write_file(const pc_host *host, const char *path, pc_write_fn *write, void *context,
                       pc_error *error)
{
	SCOPED(writer) writer = {0};
	return writer_init(&writer, path, error) && write(context, &writer.table, error) &&
	       writer_finish(&writer, error);
}

void host_init(pc_host *host)
{
	*host = (pc_host){
		.size = sizeof *host,
		.version = PROFCORE_VERSION,
		.option_text = option_text,
		.option_number = option_number,
		.log = log_message,
		.now_ns = now_ns,
		.interrupted = interrupted,
		.module_contents = contents,
		.locate = locate,
		.symbolize = symbolize,
		.read_code = read_code,
		.load_profile = load_profile,
		.capture_profile = capture_profile,
		.release_profile = release_profile,
		.render = render,
		.write_file = write_file,
	};
}
