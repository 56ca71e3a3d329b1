// Looking at and pausing another process's threads.
#pragma once

#include "os/windows/win32.h"
#include "sampler/sampler.h"

// The calls that are found at run time, and what the clock needs.
struct thread_tools {
	LONG(WINAPI *next_thread)(HANDLE process, HANDLE after, ACCESS_MASK, ULONG, ULONG, HANDLE *next);
	LONG(WINAPI *query)(HANDLE thread, ULONG kind, void *answer, ULONG size, ULONG *used);
	HRESULT(WINAPI *get_name)(HANDLE thread, wchar_t **name);
	double ns_per_cycle; // 0 where cycles are not counted
};

struct target_thread {
	HANDLE handle;
	struct target_process *process;
	uint64_t uncounted_ns; // CPU time that pausing it has cost
	uint64_t name_due_ns, name_interval_ns;
	bool was_woken;
};

bool thread_tools_init(struct thread_tools *tools, pc_error *error);
// The process's thread after `after`, or its first for NULL; NULL at the end. The caller closes it.
HANDLE thread_open_next(const struct thread_tools *tools, HANDLE process, HANDLE after);
uint64_t thread_cpu_ns(const struct thread_tools *tools, HANDLE thread);
struct thread_status thread_inspect(const struct thread_tools *tools, struct target_thread *thread,
                                    struct thread_status last);
// For a suspended thread. Waits until it has really stopped.
bool thread_read_registers(HANDLE thread, bool is_32_bit, pc_walk *walk);
// NULL when it has none, or was asked only lately. The caller frees it.
char *thread_name_if_due(const struct thread_tools *tools, struct target_thread *thread);
