#include "running.h"
#include "base/cursor.h"
#include "kallsyms.h"

#define CACHE_FORMAT "profcore kernel symbols 1"
// The drivers of one profile are opened together, and a later one may have been loaded since.
#define DRIVER_LINES_LIFE_NS NS_PER_SECOND

enum {
	NT_GNU_BUILD_ID = 3
};

void running_kernel_init(struct running_kernel *kernel, const char *root)
{
	AUTO_FREE char *caches = path_of_cache();
	*kernel =
		(struct running_kernel){.root = root, .cache_folder = caches ? path_join(caches, "kernel") : NULL};
	mutex_init(&kernel->mutex);
}

void running_kernel_deinit(struct running_kernel *kernel)
{
	free(kernel->cache_folder);
	buffer_deinit(&kernel->driver_lines);
	mutex_deinit(&kernel->mutex);
}

void kernel_table_deinit(struct kernel_table *table)
{
	mapped_file_deinit(&table->cached);
	buffer_deinit(&table->made);
}

// Leaves `out` empty when the file cannot be read.
static void read_system_file(const struct running_kernel *kernel, const char *path, struct buffer *out)
{
	AUTO_FREE char *rooted = text_format("%s%s", kernel->root, path);
	pc_error ignored;
	file_read_all(rooted, out, &ignored);
}

static void read_build_id(const struct running_kernel *kernel, const char *driver, struct buffer *id)
{
	AUTO_FREE char *path = driver ? text_format("/sys/module/%s/notes/.note.gnu.build-id", driver) : NULL;
	SCOPED(buffer) file = {0};
	read_system_file(kernel, path ? path : "/sys/kernel/notes", &file);
	for (struct cursor notes = cursor_of(buffer_span(&file)); cursor_left(&notes) && !id->size;) {
		uint64_t name_size = cursor_u32(&notes), size = cursor_u32(&notes), type = cursor_u32(&notes);
		struct span name = cursor_span(&notes, ALIGN_UP(name_size, 4));
		struct span contents = span_slice(cursor_span(&notes, ALIGN_UP(size, 4)), 0, size);
		if (type == NT_GNU_BUILD_ID && text_equal(span_text(name, 0), "GNU"))
			text_add_hex(id, contents, false);
	}
}

// A line of /proc/modules is "NAME SIZE USERS DEPENDENTS STATE ADDRESS".
static bool read_driver_place(const struct running_kernel *kernel, struct kernel_driver *driver)
{
	SCOPED(buffer) list = {0};
	buffer_add_char(&list, '\n');
	read_system_file(kernel, "/proc/modules", &list);
	AUTO_FREE char *start = text_format("\n%s ", driver->name);
	const char *at = strstr(buffer_text(&list), start);
	if (!at)
		return false;
	at += strlen(start);
	return text_read_number(&at, 10, &driver->size) && (at = strstr(at, " 0x")) &&
	       text_read_number(&(const char *){at + 1}, 16, &driver->base);
}

// Old versions of perf pad every build id to 20 bytes.
static bool is_same_build(const char *recorded, const char *ours)
{
	const char *padding = text_after(recorded, ours);
	return padding && !padding[strspn(padding, "0")];
}

static bool check_identity(const pc_module *module, const struct kernel_driver *driver, const char *build_id,
                           const char *boot_id, pc_error *error)
{
	AUTO_FREE char *this_boot = text_format("boot:%s:", boot_id);
	bool matches = module->code_id && build_id[0]
	                   ? is_same_build(module->code_id, build_id)
	                   : boot_id[0] && module->file_key && text_starts_with(module->file_key, this_boot) &&
	                         (!driver || driver->base == module->image_base);
	return matches ||
	       fail(error, "%s; give --kallsyms a copy of /proc/kallsyms from the recorded system",
	            module->code_id ? "this machine runs another build of it"
	                            : "the recording has no build id to show that this machine runs it");
}

// The kernel takes long to write the list, and its own code comes first, so `last_line` saves time.
static bool read_kallsyms(const struct running_kernel *kernel, const char *last_line, struct buffer *text,
                          pc_error *error)
{
	AUTO_FREE char *path = text_format("%s/proc/kallsyms", kernel->root);
	SCOPED(file_reader) reader = {0};
	if (!file_reader_init(&reader, path, error))
		return false;
	for (char chunk[16384];;) {
		size_t count, searched = last_line ? text->size - MIN(text->size, strlen(last_line)) : 0;
		if (!file_reader_read(&reader, chunk, sizeof chunk, &count, error))
			return fail_within(error, "reading %s", path);
		buffer_add(text, chunk, count);
		if (!count || (last_line && strstr(buffer_text(text) + searched, last_line)))
			return true;
	}
}

static bool make_table(struct running_kernel *kernel, const struct kernel_driver *driver,
                       struct buffer *table, pc_error *error)
{
	SCOPED(buffer) text = {0};
	if (!driver)
		return read_kallsyms(kernel, " _etext\n", &text, error) &&
		       kallsyms_make_table(buffer_text(&text), NULL, table, error);
	LOCKED(&kernel->mutex);
	if (!kernel->driver_lines.size || clock_now_ns() - kernel->driver_lines_ns > DRIVER_LINES_LIFE_NS) {
		if (!read_kallsyms(kernel, NULL, &text, error))
			return false;
		const char *first = buffer_text(&text) + strcspn(buffer_text(&text), "[");
		while (first > buffer_text(&text) && first[-1] != '\n')
			first--;
		buffer_cut(&kernel->driver_lines, 0);
		buffer_add_text(&kernel->driver_lines, first);
		kernel->driver_lines_ns = clock_now_ns();
	}
	return kallsyms_make_table(buffer_text(&kernel->driver_lines), driver, table, error);
}

// Whether this user owns the path, or else the folder where it would be made. Under sudo, HOME may be
// someone else's: their files are not to be trusted, and root's would be in their way.
static bool is_ours(const char *path)
{
	struct file_info self, info;
	if (file_info_get(path, &info))
		return file_info_get("/proc/self", &self) && info.owner == self.owner;
	AUTO_FREE char *folder = path_folder(path);
	return !text_equal(folder, path) && is_ours(folder);
}

// A cached file is its key, with the NUL, then the table's size, then the table.
static bool load_cached(const char *path, const char *key, struct kernel_table *table)
{
	pc_error ignored;
	if (!mapped_file_init(&table->cached, path, &ignored))
		return false;
	struct cursor cursor = cursor_of(table->cached.bytes);
	bool is_current = text_equal(cursor_text(&cursor), key);
	table->bytes = cursor_span(&cursor, cursor_u64(&cursor));
	return is_current && !cursor.failed;
}

// Failing costs only the next run's time.
static void save_cached(const char *folder, const char *path, const char *key, struct span table)
{
	SCOPED(new_file) file = {0};
	pc_error ignored;
	if (folder_create(folder, &ignored) && new_file_init(&file, path, NEW_FILE_PRIVATE, &ignored) &&
	    new_file_write(&file, key, strlen(key) + 1, &ignored) &&
	    new_file_write(&file, &(uint64_t){table.size}, sizeof(uint64_t), &ignored) &&
	    new_file_write(&file, table.data, table.size, &ignored))
		new_file_publish(&file, &ignored);
}

bool running_kernel_load(struct running_kernel *kernel, const pc_module *module, const char *driver_name,
                         struct kernel_table *table, pc_error *error)
{
	struct kernel_driver place = {driver_name}, *driver = driver_name ? &place : NULL;
	if (driver && !read_driver_place(kernel, driver))
		return fail(error, "it is not loaded on this machine; give --kallsyms a copy of /proc/kallsyms from "
		                   "the recorded system");
	SCOPED(buffer) build_id = {0};
	SCOPED(buffer) boot_id = {0};
	read_build_id(kernel, driver_name, &build_id);
	read_system_file(kernel, "/proc/sys/kernel/random/boot_id", &boot_id);
	buffer_cut(&boot_id, strcspn(buffer_text(&boot_id), "\n"));
	if (!check_identity(module, driver, buffer_text(&build_id), buffer_text(&boot_id), error))
		return false;

	AUTO_FREE char *key = text_format(CACHE_FORMAT " %s %s", buffer_text(&boot_id), buffer_text(&build_id));
	AUTO_FREE char *path =
		kernel->cache_folder ? path_join(kernel->cache_folder, driver ? driver_name : "vmlinux") : NULL;
	// Within a boot, only the build id tells a driver from the one that it replaced.
	bool is_cacheable = path && boot_id.size && (!driver || build_id.size) && is_ours(path);
	if (is_cacheable && load_cached(path, key, table))
		return true;
	if (!make_table(kernel, driver, &table->made, error))
		return false;
	table->bytes = buffer_span(&table->made);
	if (is_cacheable)
		save_cached(kernel->cache_folder, path, key, table->bytes);
	return true;
}
