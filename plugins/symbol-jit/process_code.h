// One reader's copy of all that a process has logged. Files are parsed outside the processes' mutex, so a
// large one never holds up the recording.
#pragma once

#include "processes.h"

struct process_code {
	struct jit_process *process;
	VEC(struct file_reading *) readings; // in step with the process's files
	struct code_table dumped, mapped;    // from jitdumps and from perf maps
	uint64_t read_ns;                    // when the files were last read
	uint64_t exec_ns;                    // the process's, as of then
	bool is_complete;                    // nothing more will be logged
};

// Takes in what has been logged since the last time. Takes the mutex.
void process_code_update(struct process_code *code, struct processes *processes);
void process_code_deinit(struct process_code *code);
