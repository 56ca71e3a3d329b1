#include "stage.h"

#include "linux/proc.h"
#include "runtime/target.h"
#include <errno.h>

#ifdef __x86_64__
#define HOST_ARCH PC_ARCH_X86_64
#else
#define HOST_ARCH PC_ARCH_ARM64
#endif

static struct reader *reader_of(const pc_runtime_process *table)
{
	return CONTAINER_OF(table, struct reader, table);
}

static struct stage *stage_of(const pc_runtime_process *table)
{
	return reader_of(table)->stage;
}

static bool read_now(const pc_runtime_process *table, uint64_t abs_addr, void *bytes, size_t length)
{
	stage_of(table)->has_read_now = true;
	errno = 0;
	if (memory_read_now(table->pid, abs_addr, bytes, length))
		return true;
	if (errno == EPERM || errno == ENOSYS) {
		target_note(
			table,
			"%s frames are missing, since profcore may not read the process's memory; run it as root, "
			"in a container with CAP_SYS_PTRACE",
			reader_of(table)->runtime->call.name);
		return false;
	}
	// The main thread may have ended before the others.
	const pc_walk *walk = stage_of(table)->sampled.walk;
	return errno == ESRCH && walk && walk->tid != table->pid &&
	       memory_read_now(walk->tid, abs_addr, bytes, length);
}

static bool read_sampled(const pc_runtime_process *table, uint64_t abs_addr, void *bytes, size_t length)
{
	return sampled_memory_read(&stage_of(table)->sampled, abs_addr, bytes, length);
}

// A program that uses a library's variable gets a copy of it, which then serves the library too.
static uint64_t find_symbol(const pc_runtime_process *table, const char *name, uint64_t *size)
{
	const struct reader *reader = reader_of(table);
	uint64_t found_size = 0, rel_addr = exports_find_any(&reader->exports, name, &found_size);
	uint64_t copy_size, copy = rel_addr ? exports_find(&reader->program_exports, name, &copy_size) : 0;
	if (size)
		*size = found_size;
	if (copy && copy_size == found_size)
		return reader->program_start + copy;
	return rel_addr ? table->module_start + rel_addr : 0;
}

static const pc_mapping *find_mapping(const pc_runtime_process *table, uint64_t abs_addr)
{
	pc_sink *sink = stage_of(table)->sink;
	return sink->find_mapping(sink, table->pid, abs_addr);
}

static const pc_location *hold_location(const pc_runtime_process *table, const pc_location *location)
{
	pc_sink *sink = stage_of(table)->sink;
	return sink->hold_location(sink, location);
}

static void release_location(const pc_runtime_process *table, const pc_location *location)
{
	threads_release_later(&stage_of(table)->threads, location);
}

static void name_thread(const pc_runtime_process *table, const char *name)
{
	struct stage *stage = stage_of(table);
	if (stage->sampled.walk)
		threads_set_name(&stage->threads, stage->sampled.walk, name);
}

static void note(const pc_runtime_process *table, const char *text)
{
	struct stage *stage = stage_of(table);
	pc_note_event event = {PC_EVENT(pc_note_event, PC_EVENT_NOTE, 0), text, PC_NOTE_RUNTIME};
	if (registry_is_new_note(stage->registry, text))
		stage->sink->emit(stage->sink, &event.header);
}

static void plan_again(const pc_runtime_process *table)
{
	reader_of(table)->wants_new_plan = true;
}

static void open_program(struct reader *reader)
{
	enum {
		STAT_START_CODE = 26 // in /proc/PID/stat, counting from 1
	};
	uint64_t fields[STAT_START_CODE + 1];
	const pc_mapping *mapping = proc_stat_fields((uint32_t)reader->table.pid, fields, COUNT_OF(fields))
	                                ? find_mapping(&reader->table, fields[STAT_START_CODE])
	                                : NULL;
	if (!mapping || !mapping->module || mapping->module->id == reader->module_id)
		return;
	reader->program_start = mapping->start - mapping->rel_addr;
	registry_open_exports(reader->stage->registry, mapping->module, &reader->program_exports);
}

struct reader *reader_open(struct stage *stage, const struct runtime *runtime, uint64_t pid,
                           const pc_mapping *mapping)
{
	struct reader *reader = NEW(struct reader);
	*reader = (struct reader){
		{sizeof reader->table, HOST_ARCH, pid, mapping->module, mapping->start - mapping->rel_addr, read_now,
	     read_sampled, find_symbol, find_mapping, hold_location, release_location, name_thread, note,
	     plan_again},
		stage,
		runtime,
		.module_id = mapping->module->id,
		.code_addr = mapping->start,
	};
	registry_open_exports(stage->registry, mapping->module, &reader->exports);
	open_program(reader);
	reader->state = runtime->call.open(runtime->self, &reader->table);
	if (reader->state)
		return reader;
	reader_close(reader);
	return NULL;
}

void reader_close(struct reader *reader)
{
	if (reader->state)
		reader->runtime->call.close(reader->state);
	exports_deinit(&reader->exports);
	exports_deinit(&reader->program_exports);
	free(reader);
}
