// The stage of one sink, and its parts:
//
//     plugin.c     the descriptor
//     processes.c  follows which processes have which runtimes
//     reader.c     opens a runtime in a process, and serves it
//     walk.c       walks a stack with the readers' help
#pragma once

#include "memory.h"
#include "registry.h"
#include "threads.h"
#include "weave.h"
#include <profcore/stage.h>

struct reader {
	pc_runtime_process table;
	struct stage *stage;
	const struct runtime *runtime;
	void *state;
	struct exports exports;
	struct exports program_exports; // if the runtime is in a library
	uint64_t program_start;
	uint64_t module_id, code_addr; // by which to tell that the module is still there
	bool has_plan, wants_new_plan;
	uint64_t plan_tries;
};

struct process {
	uint64_t pid;
	VEC(struct reader *) readers;
	pc_capture_plan plan; // those of its readers, one after the other
	bool is_urgent;       // see pc_runtime_need
	unsigned unrest;      // rises with each walk that reads the process, and falls with the others
};

struct stage {
	struct registry *registry;
	pc_sink *sink;
	struct map processes; // by pid: only those with a runtime
	struct threads threads;
	struct sampled_memory sampled;
	bool has_read_now; // during this walk
	// Kept from walk to walk.
	placed_frames frames, woven;
	VEC(uint64_t) stack_pointers;
	pc_script_frame *script_frames;
	const pc_location *gap;
};

void processes_observe(void *stage, const pc_event *event);
void processes_deinit(struct stage *stage);
// Asks the readers that have no plan yet. `thread_pointer` is that of any of the process's threads, or 0.
void process_plan(struct stage *stage, struct process *process, uint64_t thread_pointer);
// After a walk, which needs haste if it had to read more than was copied with the sample.
void process_judge_urgency(struct stage *stage, struct process *process, bool needed_haste);

// NULL if the runtime stays out.
struct reader *reader_open(struct stage *stage, const struct runtime *runtime, uint64_t pid,
                           const pc_mapping *mapping);
void reader_close(struct reader *reader);

uint32_t stage_walk(void *stage, pc_walk *walk, pc_walk_fn *next, void *next_context);
