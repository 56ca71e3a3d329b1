#include "unwind/tables.h"

#include "unwind/image.h"
#include "unwind/landmarks.h"

// Call sites are few, but a long recording interrupts ever more of a large program's instructions.
enum {
	MOST_LEAF_ANSWERS = 16 * 1024
};

struct tables {
	struct image image; // {0} when it cannot be read
	bool is_cpython;
	struct map answers, leaf_answers; // from an address and a question to a rule
	struct map calls;                 // from an address to its enum call_kind
	// A module has few distinct rules, so addresses share them.
	VEC(const struct rule *) rules;
	struct row_index rule_index;
	struct arena arena;
};

static struct tables *tables_create(const pc_host *host, const pc_module *module)
{
	struct tables *tables = NEW(struct tables);
	pc_error error = {0};
	if (image_init(&tables->image, host, module, &error))
		tables->is_cpython = objfile_has_section(tables->image.file, ".PyRuntime");
	else
		host->log(host, PC_LOG_DETAIL, "stacks will stop in %s: %s", module->name ? module->name : "a module",
		          error.message);
	return tables;
}

static void tables_destroy(struct tables *tables)
{
	image_deinit(&tables->image);
	map_deinit(&tables->answers);
	map_deinit(&tables->leaf_answers);
	map_deinit(&tables->calls);
	vec_deinit(&tables->rules);
	row_index_deinit(&tables->rule_index);
	arena_deinit(&tables->arena);
	free(tables);
}

struct tables *table_cache_get(struct table_cache *cache, const pc_module *module)
{
	if (!module || module->kind == PC_MODULE_JIT)
		return NULL;
	struct tables *tables = map_pointer(&cache->by_module_id, module->id);
	if (!tables) {
		tables = tables_create(cache->host, module);
		map_insert(&cache->by_module_id, module->id)->pointer = tables;
	}
	return tables;
}

void table_cache_forget(struct table_cache *cache, const pc_module *module)
{
	struct tables *tables = map_pointer(&cache->by_module_id, module->id);
	if (tables) {
		tables_destroy(tables);
		map_remove(&cache->by_module_id, module->id);
	}
}

void table_cache_deinit(struct table_cache *cache)
{
	map_each (slot, &cache->by_module_id)
		tables_destroy(slot->pointer);
	map_deinit(&cache->by_module_id);
}

bool tables_are_cpythons(const struct tables *tables)
{
	return tables->is_cpython;
}

static const struct rule *intern_rule(struct tables *tables, const struct rule *rule)
{
	uint64_t hash = hash_mix(hash_mix(rule->flags, rule->changed), (uint32_t)rule->cfa.offset);
	for (uint32_t left = rule->changed; left; left &= left - 1)
		hash = hash_mix(hash, (uint32_t)rule->registers[__builtin_ctz(left)].offset);
	hash = hash_mix(hash, (uintptr_t)rule->cfa.expression);
	struct row_search search = row_index_search(&tables->rule_index, hash);
	for (uint32_t row; row_index_next(&tables->rule_index, &search, &row);)
		if (memcmp(tables->rules.items[row], rule, sizeof *rule) == 0)
			return tables->rules.items[row];
	row_index_add(&tables->rule_index, hash, (uint32_t)tables->rules.count);
	vec_push(&tables->rules, arena_copy(&tables->arena, rule, sizeof *rule));
	return *vec_last(&tables->rules);
}

const struct rule *tables_rule(struct tables *tables, uint64_t rel_addr, unsigned question)
{
	if (!tables->image.file)
		return NULL;
	uint64_t key = rel_addr << 3 | question;
	bool is_return = question & ASK_RETURN;
	struct map *answers = is_return ? &tables->answers : &tables->leaf_answers;
	const struct rule *known = map_pointer(answers, key);
	if (known)
		return known;
	if (tables->leaf_answers.count == MOST_LEAF_ANSWERS)
		map_deinit(&tables->leaf_answers);
	struct rule rule;
	image_rule(&tables->image,
	           (struct site){rel_addr, rel_addr - is_return, is_return, question & ASK_WITHOUT_FP,
	                         question & ASK_BY_CODE},
	           &rule);
	return map_insert(answers, key)->pointer = (void *)intern_rule(tables, &rule);
}

bool tables_could_return_to(struct tables *tables, uint64_t rel_addr, bool by_record)
{
	if (!tables->image.file)
		return false;
	struct map_slot *slot = map_find(&tables->calls, rel_addr);
	if (!slot) {
		slot = map_insert(&tables->calls, rel_addr);
		slot->number = image_call_before(&tables->image, rel_addr);
	}
	if (slot->number == CALL_NONE)
		return tables_rule(tables, rel_addr, ASK_RETURN)->flags & RULE_NOT_CALLED;
	return slot->number == CALL_OTHER || !by_record;
}

bool tables_callee(const struct tables *tables, uint64_t rel_addr, uint64_t *callee)
{
	struct call_site call;
	if (!tables->image.file || !landmark_call(tables->image.file, tables->image.cpu, rel_addr, &call))
		return false;
	*callee = call.target;
	return call.is_direct;
}
