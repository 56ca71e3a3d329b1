// Rules for code that has no table, found by following its instructions; see path.h.
//
// Compilers and programmers give each instruction one stack depth whatever the path to it, so any one
// path tells. What can mislead is a call that never returns, after which come another function's bytes.
// So these rules carry RULE_NEEDS_PROOF.
#pragma once

#include "objfile/objfile.h"
#include "unwind/rule.h"

enum trace_result {
	TRACE_FAILED,
	TRACE_PAST_CALLS, // every path found goes through a call, and all of them agree
	TRACE_CERTAIN,
};

// The code to follow. Starts as {file, cpu}.
struct trace {
	const struct objfile *file;
	const struct cpu *cpu;
	size_t step_count; // the instructions read so far
};

bool trace_can_decode(const struct cpu *cpu);

// Follows the code from `rel_addr` to a return. `is_after_call` for a return address.
enum trace_result trace_to_return(struct trace *trace, uint64_t rel_addr, bool is_after_call,
                                  struct rule *rule);
// The same for assembly that calls its helpers without making a frame. Each of them must be seen to return.
bool trace_to_return_without_frame(struct trace *trace, uint64_t rel_addr, bool is_after_call,
                                   struct rule *rule);
// Follows the code to any call.
bool trace_to_call(struct trace *trace, uint64_t rel_addr, uint64_t *return_address);

#define TRACE_UNKNOWN_SIZE UINT32_MAX

// Follows a function from its first instruction to the site. The rule goes by the frame pointer if it can,
// and otherwise by the stack pointer, provided that the frame has a fixed size.
bool trace_from_start(struct trace *trace, uint64_t start, uint64_t size, struct site site,
                      struct rule *rule);

// Whether the code runs straight into a trap, or into the system call that ends the thread.
bool trace_ends_in_trap(const struct trace *trace, uint64_t rel_addr);

// Whether `rel_addr` is in start-up code: a straight run from the file's entry point with a call in it,
// which never returns.
bool trace_is_startup(const struct objfile *file, const struct cpu *cpu, uint64_t rel_addr);
