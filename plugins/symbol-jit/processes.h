// The processes that generate code, and the files in which they log it.
//
// The companion keeps this up to date while the recording runs, because a process's namespaces, its user
// and the times at which its files grew cannot be learned later. Symbolizers read it from
// other threads. Every function here but `processes_init` and `processes_deinit` needs the mutex held.
#pragma once

#include "code_log.h"
#include "os/thread.h"
#include "runtimes.h"
#include "target.h"
#include <profcore/host.h>

struct jit_file {
	char *name;
	bool is_jitdump;
	struct pin pin;
	struct mapped_file last; // takes the pin's place when the process ends, as descriptors are scarce
	VEC(struct growth) growth;
};

// One that has generated code lasts, with its files, until it is forgotten and nothing holds it.
struct jit_process {
	uint64_t pid, start_ns, exec_ns, end_ns; // the last two are UINT64_MAX until they happen
	struct jit_process *previous;            // that had this pid
	struct jit_process *parent;              // whose code it started with
	size_t holders;                          // the table, its children, and the symbolizer
	const struct runtime *runtime;
	bool generates_code, is_pinned;
	struct target target;
	struct pin temporary_folder;
	uint64_t looked_ns;
	VEC(struct jit_file *) files;
	char *refusal; // why a file was not trusted
};

struct processes {
	const pc_host *host;
	struct mutex mutex;
	bool is_live;
	uint64_t started_unix_ns; // no process of the recording is older; 0 if unknown
	unsigned switched_on;     // the runtimes whose files are ours to remove
	uint64_t forgotten_ns;    // the latest end of a process that was forgotten
	bool has_warned;          // that one was forgotten too soon
	struct map by_pid;        // the latest of each
	VEC(struct jit_process *) generating;
	VEC(struct jit_process *) watched; // those of `generating` that have not ended
};

void processes_init(struct processes *processes, const pc_host *host);
void processes_deinit(struct processes *processes);
void processes_observe(struct processes *processes, const pc_event *event);
// Looks for new files, and notes how the known ones have grown.
void processes_look(struct processes *processes, struct jit_process *process);
// The process that had this pid at that time, if it generated code.
struct jit_process *processes_find(const struct processes *processes, uint64_t pid, uint64_t time_ns);
// Takes an ended process out of the table. The caller takes it out of `generating`.
void processes_forget(struct processes *processes, struct jit_process *process);
// Both take NULL too.
struct jit_process *jit_process_hold(struct jit_process *process);
void jit_process_release(struct jit_process *process);
// The file's present contents. `holder` must be {0}, and the caller deinitializes it after use.
struct span jit_file_contents(const struct jit_file *file, struct mapped_file *holder);
