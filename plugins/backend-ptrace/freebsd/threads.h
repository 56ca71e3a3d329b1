// What the kernel tells of a process's threads. Apart, because <sys/user.h> has a `struct thread` too.
#pragma once

#include "base/vec.h"
#include <sys/types.h>

struct listed_thread {
	lwpid_t tid;
	uint64_t cpu_ns;
	bool is_stopped, is_awake, is_on_cpu;
	char name[24], process_name[24];
};

// Works with the vec macros.
struct thread_list {
	struct listed_thread *items;
	size_t count, capacity;
};

// Leaves it empty when the process has ended.
void thread_list_read(struct thread_list *threads, pid_t pid);
