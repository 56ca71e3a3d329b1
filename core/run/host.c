// The services of profcore/host.h.
#include "catalog/sized.h"
#include "deliver/outputs.h"
#include "import.h"
#include "os/system.h"

static struct instance *instance_of(const pc_host *host)
{
	return CONTAINER_OF(host, struct instance, host);
}

static struct run *run_of(const pc_host *host)
{
	return CONTAINER_OF(instance_of(host)->roster, struct run, roster);
}

static const struct setting *find_setting(const pc_host *host, const char *name)
{
	return strchr(name, '.') ? settings_find(&run_of(host)->settings, name)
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
	log_vline(&run_of(host)->log, level, format, arguments);
	va_end(arguments);
}

static uint64_t now_ns(const pc_host *host)
{
	return clock_now_ns();
}

static bool interrupted(const pc_host *host)
{
	return requests_interrupted();
}

static const uint8_t *contents(const pc_host *host, const pc_module *about, size_t *length)
{
	// Only a module that someone else holds outlives this call.
	struct module *module = about->id ? modules_intern(&run_of(host)->code.modules, about) : NULL;
	struct span bytes = module ? module_contents(module) : (struct span){0};
	module_release(module);
	*length = bytes.size;
	return bytes.data;
}

struct search {
	struct run *run;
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
	log_line(&search->run->log, PC_LOG_DETAIL, "for %s, tried %s: %s", search->wanted, path,
	         accepted ? "used" : refusal->message);
	return accepted;
}

static bool locate(const pc_host *host, const pc_file_query *given, pc_accept_fn *accept, void *context)
{
	// The asker may be older or newer than the locators.
	pc_file_query query;
	pc_module about;
	SIZED_COPY(&query, given);
	if (query.module && query.module->size != sizeof about) {
		SIZED_COPY(&about, query.module);
		query.module = &about;
	}
	const pc_module *module = query.module;
	const char *wanted = !module ? NULL : module->name ? module->name : module->path;
	struct search search = {run_of(host), wanted ? wanted : "a module", accept, context};
	vec_each (locator, roster_team(&search.run->roster, PC_LOCATOR))
		if (instance_try_start(*locator) &&
		    (*locator)->call->locator.find((*locator)->self, &query, offer, &search))
			return true;
	return false;
}

static void symbolize(const pc_host *host, const pc_module *about, const uint64_t *rel_addrs, size_t count,
                      pc_answer_fn *answer, void *context)
{
	struct module *module = locations_keep_module(&run_of(host)->code.locations, about);
	symbols_lookup(&run_of(host)->code, module, rel_addrs, count, answer, context);
	module_release(module);
}

static size_t read_code(const pc_host *host, const pc_module *about, uint64_t rel_addr, void *bytes,
                        size_t capacity)
{
	struct module *module = locations_keep_module(&run_of(host)->code.locations, about);
	size_t count = symbols_read_code(&run_of(host)->code, module, rel_addr, bytes, capacity);
	module_release(module);
	return count;
}

static const pc_profile *load_profile(const pc_host *host, const char *path, pc_error *error)
{
	struct profile *profile = import_files(run_of(host), &path, 1, NULL, error);
	return profile ? &profile->table : NULL;
}

static const pc_profile *capture(const pc_host *host, uint64_t duration_ns, pc_question_fn *is_wanted,
                                 void *context, pc_error *error)
{
	struct run *run = run_of(host);
	struct window *window = run->live ? timeline_capture(run->live, duration_ns, is_wanted, context) : NULL;
	if (!window) {
		error_set(error, "nothing is being recorded");
		return NULL;
	}
	struct profile *profile = profile_create(&run->maker, window);
	symbols_trim(&run->code);
	return &profile->table;
}

static const pc_profile *capture_profile(const pc_host *host, uint64_t duration_ns, pc_error *error)
{
	return capture(host, MAX(duration_ns, 1), NULL, NULL, error);
}

static void release_profile(const pc_host *host, const pc_profile *profile)
{
	if (profile)
		profile_destroy(CONTAINER_OF(profile, struct profile, table));
}

static bool render_sized(const pc_host *host, const pc_profile *given, size_t size, const char *extension,
                         pc_bytes_fn *take, void *context, pc_error *error)
{
	pc_profile profile;
	sized_copy(&profile, sizeof profile, given, MIN(size, given->size));
	profile.size = sizeof profile;
	return outputs_render(&run_of(host)->roster, &profile, extension, take, context, error);
}

static bool render(const pc_host *host, const pc_profile *profile, const char *extension, pc_bytes_fn *take,
                   void *context, pc_error *error)
{
	return render_sized(host, profile, offsetof(pc_profile, frame_languages), extension, take, context,
	                    error);
}

static bool write_file(const pc_host *host, const char *path, pc_write_fn *write, void *context,
                       pc_error *error)
{
	SCOPED(writer) writer = {0};
	return writer_init(&writer, path, error) && write(context, &writer.table, error) &&
	       writer_finish(&writer, error);
}

static bool find_symbol(const pc_host *host, const pc_module *about, const char *name, uint64_t *rel_addr)
{
	struct module *module = locations_keep_module(&run_of(host)->code.locations, about);
	bool found = symbols_find(&run_of(host)->code, module, name, rel_addr);
	module_release(module);
	return found;
}

static bool find_problem(const pc_host *host, const pc_module *about, pc_error *problem)
{
	struct module *module = modules_intern(&run_of(host)->code.modules, about);
	AUTO_FREE char *text = symbols_problem(module);
	module_release(module);
	if (text)
		error_set(problem, "%s", text);
	return text;
}

static void stop_recording(const pc_host *host)
{
	run_of(host)->is_told_to_end = true;
}

static const char *plugin_name(const pc_host *host, const void *table)
{
	LOCKED(&run_of(host)->roster.loader_mutex);
	vec_each (plugin, &run_of(host)->catalog.plugins)
		vec_each (interface, &(*plugin)->interfaces)
			if (table && interface->table == table)
				return (*plugin)->about.name;
	return NULL;
}

static const void *find_interface(const pc_host *host, const char *id, size_t index, void **self)
{
	static const pc_symbol_service symbols = {sizeof symbols, 0, find_symbol, find_problem};
	static const pc_run_service run_service = {sizeof run_service, 0,           render_sized,
	                                           stop_recording,     plugin_name, capture};
	static const pc_interface services[] = {{PC_SYMBOL_SERVICE, &symbols}, {PC_RUN_SERVICE, &run_service}};
	for (size_t i = 0; i < COUNT_OF(services); i++) {
		if (text_equal(id, services[i].id) && !index--) {
			*self = (void *)host;
			return services[i].table;
		}
	}
	vec_each (other, roster_team(&run_of(host)->roster, id)) {
		// The asker is running already, and may still be in its create.
		if ((*other == instance_of(host) || instance_try_start(*other)) && !index--) {
			*self = (*other)->self;
			return plugin_offers((*other)->section->plugin, id)->table;
		}
	}
	return NULL;
}

pc_host host_table(void)
{
	return (pc_host){
		.size = sizeof(pc_host),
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
		.find_interface = find_interface,
	};
}
