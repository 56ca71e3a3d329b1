// A stopped thread's registers, on each kind of CPU.
#pragma once

#include "base/common.h"
#include <profcore/unwinder.h>
#include <sys/types.h>
#include <sys/user.h>

struct call {
	uint64_t number, arguments[6];
	int64_t result;
};

// Whether a call's first argument is gone once it returns, so that each call must be seen on its way in.
extern const bool cpu_must_watch_calls;
extern const uint32_t cpu_arch;           // a pc_arch
extern const uint32_t cpu_stack_register; // a pc_register

bool cpu_read(pid_t tid, struct user_regs_struct *registers);
void cpu_write(pid_t tid, const struct user_regs_struct *registers);
void cpu_fill_walk(const struct user_regs_struct *registers, pc_walk *walk);
// Where the thread's own variables are, or 0.
uint64_t cpu_thread_pointer(pid_t tid, const struct user_regs_struct *registers);

// At a system call stop.
bool cpu_is_entering_call(const struct user_regs_struct *registers);
// False unless the thread is in, or just back from, a system call of our own architecture.
bool cpu_get_call(const struct user_regs_struct *registers, struct call *call);
// Steps back to the system call instruction, which will make this call.
void cpu_rewind_to_call(struct user_regs_struct *registers, const struct call *call);
// Makes it look as if `call` had just returned its result.
void cpu_return_from_call(struct user_regs_struct *registers, const struct call *call, bool is_rewound);
