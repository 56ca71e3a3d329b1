#include "kernel_code.h"

#include "linux/proc.h"
#include "os/file.h"

enum {
	NOTE_BUILD_ID = 3,
	MAX_SEARCHED_SIZE = 256 * 1024, // reading all of kallsyms takes tens of milliseconds
};

#define KERNEL_HALF (UINT64_C(1) << (sizeof(void *) * 8 - 1))

static uint64_t address_of(const struct buffer *symbols, const char *line_end)
{
	const char *at = strstr(buffer_text(symbols), line_end);
	while (at && at > symbols->data && at[-1] != '\n')
		at--;
	uint64_t address = 0;
	return at && text_read_number(&at, 16, &address) ? address : 0;
}

uint64_t kernel_code_start(void)
{
	SCOPED(file_reader) reader = {0};
	SCOPED(buffer) symbols = {0};
	pc_error ignored;
	char block[4096];
	if (!file_reader_init(&reader, "/proc/kallsyms", &ignored))
		return 0;
	for (size_t count; symbols.size < MAX_SEARCHED_SIZE && !strstr(buffer_text(&symbols), " _text\n") &&
	                   file_reader_read(&reader, block, sizeof block, &count, &ignored) && count;)
		buffer_add(&symbols, block, count);
	uint64_t start = address_of(&symbols, " _text\n");
	return start ? start : address_of(&symbols, " _stext\n");
}

static void read_build_id(const char *notes_path, struct buffer *build_id)
{
	SCOPED(buffer) notes = {0};
	pc_error ignored;
	file_read_all(notes_path, &notes, &ignored);
	for (struct cursor cursor = cursor_of(buffer_span(&notes)); cursor_left(&cursor) && !build_id->size;) {
		uint64_t name_size = cursor_u32(&cursor), size = cursor_u32(&cursor), type = cursor_u32(&cursor);
		struct span name = cursor_span(&cursor, ALIGN_UP(name_size, 4));
		struct span contents = span_slice(cursor_span(&cursor, ALIGN_UP(size, 4)), 0, size);
		if (type == NOTE_BUILD_ID && text_equal(span_text(name, 0), "GNU"))
			text_add_hex(build_id, contents, false);
	}
}

static void emit_code(struct emitter *emitter, const char *boot_id, const char *name, const char *notes_path,
                      uint64_t start, uint64_t end)
{
	SCOPED(buffer) build_id = {0};
	read_build_id(notes_path, &build_id);
	AUTO_FREE char *path = text_format("[%s]", name);
	AUTO_FREE char *file_key = text_format("boot:%s:%s", boot_id, name);
	static const char *const arches[] = {[PC_ARCH_X86_64] = "x86_64", "arm64", "x86", "arm"};
	pc_module module = {.size = sizeof module,
	                    .kind = PC_MODULE_KERNEL,
	                    .path = path,
	                    .format = "elf",
	                    .arch = arches[HOST_ARCH],
	                    .code_id = build_id.size ? build_id.data : NULL,
	                    .file_key = file_key,
	                    .image_base = start};
	pc_mapping_event event = {PC_EVENT(pc_mapping_event, PC_EVENT_MAPPING, emitter->time_ns),
	                          .pid = PC_ALL_PROCESSES, .start = start, .end = end, .module = &module};
	emitter_emit(emitter, &event.header);
}

// "NAME SIZE USERS DEPENDENTS STATE ADDRESS"
static void emit_driver(struct emitter *emitter, const char *boot_id, char *line)
{
	const char *name = strsep(&line, " "), *at = line;
	uint64_t size, start;
	if (!at || !text_read_number(&at, 10, &size) || !(at = strstr(at, "0x")) ||
	    !text_read_number(&at, 16, &start) || !start)
		return;
	AUTO_FREE char *notes_path = text_format("/sys/module/%s/notes/.note.gnu.build-id", name);
	emit_code(emitter, boot_id, name, notes_path, start, start + size);
}

static int compare_addresses(const void *left, const void *right)
{
	const char *a = strstr(*(char *const *)left, " 0x"), *b = strstr(*(char *const *)right, " 0x");
	return strcmp(a ? a : "", b ? b : "");
}

void kernel_code_emit(struct emitter *emitter)
{
	SCOPED(buffer) boot_id = {0};
	SCOPED(buffer) drivers = {0};
	proc_read(&boot_id, "/proc/sys/kernel/random/boot_id");
	uint64_t start = kernel_code_start();
	// Whatever is in no image, such as BPF programs, is still the kernel's.
	emit_code(emitter, buffer_text(&boot_id), "kernel", "", KERNEL_HALF, UINT64_MAX);
	if (!start) {
		emitter_note(emitter, "The kernel hides its addresses, so its frames have no names. Run as root, or "
		                      "`sudo sysctl kernel.kptr_restrict=0`.");
		return;
	}
	emit_code(emitter, buffer_text(&boot_id), "kernel.kallsyms", "/sys/kernel/notes", start,
	          start + MIN(UINT64_MAX - start, UINT32_MAX));
	// A driver's size includes its data, which lies elsewhere. Going upwards, each trims the one before.
	VEC(char *) lines = {0};
	proc_read(&drivers, "/proc/modules");
	for (char *rest = drivers.data, *line; (line = strsep(&rest, "\n"));)
		vec_push(&lines, line);
	vec_sort(&lines, compare_addresses);
	vec_each (line, &lines)
		emit_driver(emitter, buffer_text(&boot_id), *line);
	vec_deinit(&lines);
}
