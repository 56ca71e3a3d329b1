// One process whose task port profcore holds: its threads, memory and code.
#pragma once

#include "darwin/dyld_images.h"
#include "sampler/sampler.h"
// Not <mach/mach.h>, whose clock_sleep is not lib/os's.
#include <mach/mach_init.h>
#include <mach/mach_interface.h>
#include <mach/mach_port.h>
#include <mach/mach_traps.h>

#ifdef __arm64__
#define HOST_ARCH_NAME "arm64"
#else
#define HOST_ARCH_NAME "x86_64"
#endif

struct process {
	pid_t pid;
	task_t task;
	struct sampler *sampler;
	struct map threads; // by the name of its port, which stays the same while profcore holds a right
	struct dyld_images images;
	uint64_t address_mask, next_region_scan_ns;
};

// Takes over the right to `task`. `change` is NAME for one that ran before the recording, or else START.
struct process *process_create(struct sampler *sampler, pc_sink *sink, pid_t pid, task_t task,
                               uint32_t change);
// Its threads must have left the sampler.
void process_destroy(struct process *process);
// Adds new threads. False once the task has ended, which an exec does too.
bool process_find_threads(struct process *process, uint32_t change);

// These are sampler_system's.
struct thread_status process_inspect(void *self, struct sampled_thread *thread, struct thread_status last);
void process_request_stack(void *self, struct sampled_thread *thread, bool is_blocked);
size_t process_read(void *self, struct sampled_thread *thread, uint64_t abs_addr, void *bytes, size_t size);
bool process_update_mappings(void *self, struct sampled_thread *thread, const pc_frame *frames, size_t count,
                             bool is_stuck);
void process_release(void *self, struct sampled_thread *thread);
