// One module's rules, each worked out on first use from the best source that has it, and then kept.
#pragma once

#include "base/hash.h"
#include "unwind/rule.h"
#include <profcore/host.h>

// What is asked about an address.
enum question {
	ASK_RUNNING = 0,    // it is the next instruction
	ASK_RETURN = 1,     // it is a return address
	ASK_WITHOUT_FP = 2, // added to either: the frame pointer's value is not known
	ASK_BY_CODE = 4,    // added to either: read the instructions, even if there is a table
};

struct tables;

// Starts as {host}.
struct table_cache {
	const pc_host *host;
	struct map by_module_id;
};

// NULL for generated code. The module must last until it is forgotten. One that cannot be read has no rules.
struct tables *table_cache_get(struct table_cache *cache, const pc_module *module);
void table_cache_forget(struct table_cache *cache, const pc_module *module);
void table_cache_deinit(struct table_cache *cache);

// NULL when the module cannot be read. A rule lasts as long as the tables.
const struct rule *tables_rule(struct tables *tables, uint64_t rel_addr, unsigned question);

// Whether a function with no table of its own could have been called from just before `rel_addr`.
// `by_record` is stricter: the address came from the frame pointer, which may be some outer function's.
bool tables_could_return_to(struct tables *tables, uint64_t rel_addr, bool by_record);

// The function that a direct call just before `rel_addr` goes to.
bool tables_callee(const struct tables *tables, uint64_t rel_addr, uint64_t *callee);

bool tables_are_cpythons(const struct tables *tables);
