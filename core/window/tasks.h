// The processes and threads of a run. Each gets a serial number, because systems reuse their ids.
#pragma once

#include "base/hash.h"
#include "events/event.h"
#include <profcore/profile.h>

// Something that a process holds, and where the sample that told of it went.
struct holding {
	union event *sample;
	uint64_t window_number;
	size_t row;
};

struct task {
	uint32_t serial;
	uint64_t id; // the pid or tid
	char *name;
	uint64_t start_ns, end_ns;
	// Of a thread:
	struct task *process;
	uint64_t last_sample_ns;
	// Of a process:
	struct map threads;  // the latest of each tid
	struct map holdings; // by address
	struct map totals;   // one sample for each stack that it has held things from, with their sums
	union event *labels;
	char *arguments;
	uint64_t origin_ns; // the start of its recording
	bool was_replaced;  // by exec
};

struct tasks {
	VEC(struct task *) all; // by serial, so a process comes before its threads
	struct map processes;   // the latest of each pid
	uint32_t next_serial;
};

void tasks_follow_process(struct tasks *tasks, const pc_process_event *event);
void tasks_follow_thread(struct tasks *tasks, const pc_thread_event *event);
void tasks_follow_labels(struct tasks *tasks, const union event *event);
// These make one that was never announced.
struct task *tasks_process(struct tasks *tasks, uint64_t pid);
struct task *tasks_thread_of(struct tasks *tasks, struct task *process, uint64_t tid);
struct task *tasks_thread(struct tasks *tasks, uint64_t pid, uint64_t tid);
// Ends an imported file: its processes get their origin, and the next file's ids mean other tasks.
void tasks_end_file(struct tasks *tasks, uint64_t origin_ns);
void tasks_forget_ended(struct tasks *tasks, uint64_t before_ns);
void tasks_deinit(struct tasks *tasks);

// Takes NULL too.
void holding_destroy(struct holding *holding);
