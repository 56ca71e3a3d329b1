#include "go_process.h"

#include "base/cursor.h"
#include "base/words.h"
#include "linux/proc.h"
#include <sys/auxv.h>
#include <sys/stat.h>

// They use the type runtime.g, the list of all goroutines, and the reasons for waiting.
static const char telling_functions[] =
	"runtime.malg runtime.allgadd runtime.goroutineheader runtime.waitReason.String";

static bool read_memory(void *process, uint64_t abs_addr, void *bytes, size_t length)
{
	return proc_read_memory(((struct go_process *)process)->pid, abs_addr, bytes, length);
}

static bool stat_program(uint32_t pid, struct stat *status)
{
	AUTO_FREE char *path = text_format("/proc/%u/exe", pid);
	return !stat(path, status);
}

bool go_process_init(struct go_process *process, uint32_t pid)
{
	AUTO_FREE char *path = text_format("/proc/%u/exe", pid);
	struct stat status;
	pc_error ignored;
	struct objfile *file = stat_program(pid, &status) ? objfile_open_path(path, NULL, &ignored) : NULL;
	if (!file || (!objfile_has_section(file, ".gopclntab") && !objfile_has_section(file, ".go.buildinfo"))) {
		objfile_close(file);
		return false;
	}
	*process = (struct go_process){pid, status.st_dev, status.st_ino, file, go_table_find(file)};
	return true;
}

void go_process_deinit(struct go_process *process)
{
	objfile_close(process->file);
	references_deinit(&process->candidates);
	for (size_t i = 0; i < COUNT_OF(process->reasons); i++)
		free(process->reasons[i]);
}

bool go_process_is_alive(const struct go_process *process)
{
	struct stat status;
	return stat_program(process->pid, &status) && status.st_dev == process->device &&
	       status.st_ino == process->inode;
}

// The kernel tells each program where its entry point is.
static bool find_load_bias(struct go_process *process)
{
	SCOPED(buffer) pairs = {0};
	proc_read(&pairs, "/proc/%u/auxv", process->pid);
	for (struct cursor cursor = cursor_of(buffer_span(&pairs)); cursor_left(&cursor);) {
		uint64_t key = cursor_u64(&cursor), value = cursor_u64(&cursor);
		process->load_bias = value - objfile_entry(process->file);
		if (key == AT_ENTRY)
			return true;
	}
	return false;
}

static void collect_candidates(struct go_process *process)
{
	const struct go_table *table = &process->table;
	for (uint64_t i = 0; i < table->function_count; i++) {
		struct go_function function;
		uint64_t start = table->text_start + go_table_u32(table, table->functions, i * 8);
		if (go_table_function(table, start, &function) && function.name &&
		    words_contain(telling_functions, function.name))
			references_add(&process->candidates, OUR_ARCH,
			               span_slice(objfile_bytes_at(process->file, start), 0, function.size),
			               process->load_bias + start);
	}
}

static void emit(void *sink, const pc_event *event)
{
	((pc_sink *)sink)->emit(sink, event);
}

bool go_process_prepare(struct go_process *process, pc_sink *sink, uint64_t time_ns, pc_error *error)
{
	if (!process->table.function_count || objfile_pointer_size(process->file) != 8)
		return fail(error, "only 64-bit programs of Go 1.18 and later can be read");
	uint8_t byte;
	if (!find_load_bias(process) ||
	    !read_memory(process, process->load_bias + process->table.text_start, &byte, 1))
		return fail(error, "its memory cannot be read; run profcore as root, or let it start the program");
	if (!process->candidates.count)
		collect_candidates(process);
	if (!go_layout_find(&process->layout, &(struct go_memory){read_memory, process}, &process->candidates))
		return fail(error, "its runtime is not one that profcore knows; take Go's own goroutine profile, and "
		                   "open it with `profcore load`");
	struct code_files *files = code_files_create();
	proc_scan_mappings(files, process->pid, time_ns, emit, sink);
	code_files_destroy(files);
	return true;
}

const char *go_process_reason(struct go_process *process, uint8_t number)
{
	char text[LONGEST_REASON + 1];
	if (!process->reasons[number]) {
		bool is_known =
			go_layout_reason(&process->layout, &(struct go_memory){read_memory, process}, number, text);
		process->reasons[number] = text_copy(is_known ? text : "waiting");
	}
	return process->reasons[number];
}

const char *go_process_function(const struct go_process *process, uint64_t abs_addr)
{
	struct go_function function;
	bool is_found = go_table_function(&process->table, abs_addr - process->load_bias, &function);
	return is_found && function.name ? function.name : "";
}
