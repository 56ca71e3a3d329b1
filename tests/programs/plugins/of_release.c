// The plugin output-old, for the headers of a release. It copies a profile, as output-pyroscope did, to a
// place that ends where the copy does. It is a symbolizer too, and minds the order of close and destroy.
#include <profcore/profcore.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static const pc_host *host;
static int open_count;

static void pass_on(void *context, const void *bytes, size_t length)
{
	((pc_writer *)context)->write(context, bytes, length);
}

static bool write_copy(void *self, const pc_profile *profile, pc_writer *out, pc_error *error)
{
	size_t page = (size_t)getpagesize();
	char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mprotect(pages + page, page, PROT_NONE);
	pc_profile *copy = (pc_profile *)(pages + page) - 1;
	*copy = *profile;
	return host->render(host, copy, ".pb", pass_on, out, error);
}

static void *open_module(void *self, const pc_module *module, pc_error *error)
{
	__atomic_add_fetch(&open_count, 1, __ATOMIC_SEQ_CST);
	return &open_count;
}

static void look_up(void *handle, const uint64_t *rel_addrs, size_t count, pc_answer_fn *answer,
                    void *context)
{
	pc_location location = {sizeof location, .symbols = &(pc_symbol){"named_by_old", .line = 1},
	                        .symbol_count = 1};
	for (size_t i = 0; i < count; i++)
		answer(context, i, &location);
}

static void close_module(void *handle)
{
	__atomic_sub_fetch(&open_count, 1, __ATOMIC_SEQ_CST);
}

static bool create(const pc_host *given, void **self, pc_error *error)
{
	host = given;
	return true;
}

static void destroy(void *self)
{
	if (open_count)
		abort();
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_option options[] = {{"first", "One", .default_value = "a"},
	                                    {"second", "Two", .default_value = "b"}};
	static const pc_output output = {sizeof output, .write = write_copy};
	static const pc_symbolizer symbolizer = {sizeof symbolizer, 0, open_module, look_up, close_module};
	static const pc_interface interfaces[] = {{PC_OUTPUT, &output}, {PC_SYMBOLIZER, &symbolizer}, {0}};
	static const pc_plugin plugin = {PC_PLUGIN_INIT,   "output-old",         "Of a release",
	                                 interfaces,       .extensions = ".old", PC_OPTIONS(options),
	                                 .create = create, .destroy = destroy};
	return &plugin;
}
