// One walk in progress: what unwinder.c, walk.c and generated.c share.
#pragma once

#include "unwind/step.h"
#include "unwind/tables.h"

enum {
	WALK_GOES_ON = 0x100, // beside the values of pc_walk_result
	CALL_SITES_KEPT = 8192,
	PROCESSES_KEPT = 251,
};

// Where a frame's code is.
struct code {
	struct tables *tables; // NULL in generated code
	uint64_t rel_addr;
};

// What a step needs to know of the steps before it, beyond the registers.
struct history {
	bool is_return;        // the frame's pc is a return address
	bool callee_is_python; // the frame before is in CPython
	bool has_extra_frame;  // the frame that the next step passes over is in the walk already
	bool is_on_chain;      // the frame came from pc_walk.chain, so none of its registers is known
	uint32_t unchanged;    // the registers that callees were free to change, but are not known to have
	unsigned hop_count;    // steps that did not go up the stack
};

// What walks have shown of whether generated code keeps frame records; see generated.c. Starts as {0}.
struct record_evidence {
	struct call_site_slots {
		uint64_t key, steady;
	} sites[CALL_SITES_KEPT];
	struct process_trust {
		uint64_t pid;
		int32_t trust;
	} processes[PROCESSES_KEPT];
};

// The walk at its last frame so far.
struct walk {
	struct table_cache *cache;
	const pc_address_space *space;
	pc_walk *request;
	const struct cpu *cpu;
	const struct rule *record_rule; // for generated code
	struct record_evidence *evidence;
	uint64_t address_mask;
	uint64_t chain_used; // how much of pc_walk.chain has become frames, or lies before those

	struct machine frame;
	struct code code;
	struct history history;
};

// False where no code of the process is mapped.
bool walk_find_code(const struct walk *walk, uint64_t abs_addr, bool is_return, struct code *code);
// The last frame's rule, or NULL. `question` is added to what the frame itself asks; see tables.h.
const struct rule *walk_find_rule(const struct walk *walk, unsigned question);
// The position in pc_walk.chain of the last frame's own return address, if it keeps a record.
bool walk_find_chain_position(const struct walk *walk, uint64_t *position);

// Each of these appends one caller and gives WALK_GOES_ON, or else gives a pc_walk_result.
uint32_t walk_follow_rule(struct walk *walk, const struct rule *rule);
uint32_t walk_follow_chain(struct walk *walk, const struct rule *rule);
// Follows the frame pointer, and marks a gap if that may pass over callers.
uint32_t walk_follow_assumed_record(struct walk *walk, const struct rule *rule);
uint32_t walk_leave_generated_code(struct walk *walk);
