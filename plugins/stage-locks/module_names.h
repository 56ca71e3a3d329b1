// What a module's own symbols say about locks: which functions take one, and what its variables are called.
// The symbolizers are not asked, as they may take seconds, and samples are waiting.
#pragma once

#include "base/hash.h"
#include <profcore/host.h>
#include <profcore/unwinder.h>

enum lock_code {
	CODE_OTHER,
	CODE_MUTEX,     // takes a pthread mutex
	CODE_LOCK,      // takes any other lock
	CODE_CONDITION, // waits for something that is no lock
};

struct named_range {
	uint64_t rel_addr, size;
	const char *name; // as the linker has it
	enum lock_code code;
};

// Starts as {host}.
struct module_names {
	const pc_host *host;
	struct map modules; // by id
};

// The variable, or the function of a lock_code, that is there. NULL for none. It lasts as long as `names`.
const struct named_range *module_names_find(struct module_names *names, const pc_mapping *mapping,
                                            uint64_t abs_addr);
void module_names_deinit(struct module_names *names);
