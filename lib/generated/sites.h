// What is known of single addresses in generated code.
#pragma once

#include "base/hash.h"
#include "generated/frames.h"

struct code_site {
	uint64_t code_addr, code_serial; // of the fact for the code around it
	bool follows_call, has_leaf_rule;
	struct frame_rule leaf_rule, call_rule; // for a thread that is there, and for one that will return there
};

// Starts zeroed. All are forgotten when there are too many.
struct code_sites {
	VEC(struct code_site) rows;
	struct map by_pc;
};

// Zeroed if it is new. Lasts until the next call.
struct code_site *code_sites_at(struct code_sites *sites, uint64_t pc);
void code_sites_deinit(struct code_sites *sites);
