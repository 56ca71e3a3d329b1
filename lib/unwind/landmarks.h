// Short, fixed runs of machine code that mean something to an unwinder.
#pragma once

#include "objfile/objfile.h"
#include "unwind/rule.h"

// Whether the bytes at `rel_addr` are these.
bool code_equals(const struct objfile *file, uint64_t rel_addr, const char *bytes, size_t size);
#define CODE_IS(file, rel_addr, literal) code_equals(file, rel_addr, literal, sizeof(literal) - 1)

struct call_site {
	bool is_direct;
	uint64_t target; // the rel_addr, if it is direct
};

// Whether a call instruction ends at `rel_addr`.
bool landmark_call(const struct objfile *file, const struct cpu *cpu, uint64_t rel_addr,
                   struct call_site *call);

// Code whose address the system plants as a return address: Linux's return from a signal handler, and
// the bottom of a makecontext stack. `is_running` allows any instruction of it, not only the first.
bool landmark_trampoline(const struct objfile *file, const struct cpu *cpu, uint64_t rel_addr,
                         bool is_running, struct rule *rule);

// Whether the code at `rel_addr` makes Linux's exit system call.
bool landmark_exits_thread(const struct objfile *file, const struct cpu *cpu, uint64_t rel_addr);

// Whether `rel_addr` is just after a clone system call, where the new thread has no caller yet.
bool landmark_follows_clone(const struct objfile *file, const struct cpu *cpu, uint64_t rel_addr);
