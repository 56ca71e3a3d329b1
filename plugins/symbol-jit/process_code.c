#include "process_code.h"

struct file_reading {
	const struct jit_file *file;
	struct mapped_file holder;
	VEC(struct growth) growth;
	struct code_log log;
};

static void take_snapshot(struct process_code *code, struct processes *processes)
{
	LOCKED(&processes->mutex);
	struct jit_process *process = code->process;
	code->read_ns = processes->host->now_ns(processes->host);
	code->exec_ns = process->exec_ns;
	code->is_complete = process->end_ns != UINT64_MAX || !processes->is_live;
	processes_look(processes, process);
	while (code->readings.count < process->files.count)
		vec_push(&code->readings, NEW(struct file_reading));
	for (size_t i = 0; i < code->readings.count; i++) {
		struct file_reading *reading = code->readings.items[i];
		const struct jit_file *file = reading->file = process->files.items[i];
		mapped_file_deinit(&reading->holder);
		reading->log.bytes = jit_file_contents(file, &reading->holder);
		vec_resize(&reading->growth, file->growth.count);
		copy_bytes(reading->growth.items, file->growth.items, file->growth.count * sizeof(struct growth));
	}
}

void process_code_update(struct process_code *code, struct processes *processes)
{
	take_snapshot(code, processes);
	vec_each (item, &code->readings) {
		struct file_reading *reading = *item;
		struct code_log *log = &reading->log;
		uint64_t bad_count = log->bad_count;
		if (reading->file->is_jitdump)
			jitdump_read(log, &code->dumped);
		else
			perf_map_read(log, reading->growth.items, reading->growth.count, &code->mapped);
		bool is_cut = code->is_complete && log->read_size < log->bytes.size;
		if (log->bad_count > bad_count || is_cut)
			processes->host->log(processes->host, PC_LOG_WARNING,
			                     "%s is damaged or cut short: %" PRIu64 " of its records could not be read",
			                     reading->file->name, log->bad_count + is_cut);
	}
}

void process_code_deinit(struct process_code *code)
{
	vec_each (reading, &code->readings) {
		mapped_file_deinit(&(*reading)->holder);
		vec_deinit(&(*reading)->growth);
		code_log_deinit(&(*reading)->log);
		free(*reading);
	}
	vec_deinit(&code->readings);
	code_table_deinit(&code->dumped);
	code_table_deinit(&code->mapped);
}
