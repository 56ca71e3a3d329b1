#include "unwind/tables.h"

#include "base/hash.h"
#include "base/text.h"
#include "unwind/cfi.h"
#include "unwind/trace.h"

struct tables {
	const pc_host *host;
	const pc_module *module;
	struct objfile *file; // NULL when it cannot be read
	const struct cpu *cpu;
	bool is_cpython;

	struct cfi eh_frame;
	// Opened only when .eh_frame lacks an address.
	bool has_opened_debug;
	struct objfile *debug_file;
	struct cfi debug_frame;

	struct map answers; // from an address and a question to a rule, or NULL
	struct map calls;   // from an address to its enum call_kind
	// A module has few distinct rules, so addresses share them.
	VEC(const struct rule *) rules;
	struct row_index rule_index;
	struct arena arena;
};

struct tables *tables_create(const pc_host *host, const pc_module *module)
{
	struct tables *tables = NEW(struct tables);
	*tables = (struct tables){.host = host, .module = module};
	pc_error error = {0};
	struct objfile *file = objfile_open_module(host, module, &error);
	tables->cpu = file ? cpu_named(objfile_identity(file)->arch) : NULL;
	if (!tables->cpu) {
		host->log(host, PC_LOG_DETAIL, "stacks will stop in %s: %s", module->name ? module->name : "a module",
		          file ? "its CPU is not one that can be unwound" : error.message);
		objfile_close(file);
		return tables;
	}
	tables->file = file;
	tables->is_cpython = objfile_has_section(file, ".PyRuntime");
	cfi_init_eh_frame(&tables->eh_frame, file);
	return tables;
}

void tables_destroy(struct tables *tables)
{
	cfi_deinit(&tables->eh_frame);
	cfi_deinit(&tables->debug_frame);
	objfile_close(tables->debug_file);
	objfile_close(tables->file);
	map_deinit(&tables->answers);
	map_deinit(&tables->calls);
	vec_deinit(&tables->rules);
	row_index_deinit(&tables->rule_index);
	arena_deinit(&tables->arena);
	free(tables);
}

bool tables_are_cpythons(const struct tables *tables)
{
	return tables->is_cpython;
}

static bool accept_debug_file(void *context, const char *path, pc_error *refusal)
{
	struct tables *tables = context;
	tables->debug_file = objfile_open_matching(path, tables->module, refusal);
	if (tables->debug_file && !objfile_has_section(tables->debug_file, ".debug_frame")) {
		objfile_close(tables->debug_file);
		tables->debug_file = NULL;
		return fail(refusal, "it has no .debug_frame");
	}
	return tables->debug_file != NULL;
}

static void open_debug_frame(struct tables *tables)
{
	tables->has_opened_debug = true;
	// Without an id, nothing here would tell a stale debug file from the right one.
	if (objfile_format(tables->file) == OBJFILE_ELF && tables->module->code_id &&
	    !objfile_has_section(tables->file, ".debug_frame")) {
		struct objfile_section link;
		bool has_link = objfile_section(tables->file, ".gnu_debuglink", &link);
		pc_file_query query = {sizeof query, PC_FILE_DEBUG, tables->module,
		                       has_link ? span_text(link.bytes, 0) : NULL, objfile_path(tables->file)};
		tables->host->locate(tables->host, &query, accept_debug_file, tables);
	}
	cfi_init_debug_frame(&tables->debug_frame, tables->debug_file ? tables->debug_file : tables->file);
}

// Compilers do not record an epilogue's pops, so their tables go on naming slots that are now below the
// stack pointer, and so outside any copy of the stack. The register itself has the value again.
static void forget_popped(const struct cpu *cpu, struct rule *rule)
{
	if (!place_is(rule->cfa, PLACE_VALUE, cpu->sp))
		return;
	for (struct place *place = rule->registers; place < rule->registers + PC_REGISTER_COUNT; place++)
		if (place_is(*place, PLACE_AT, BASE_CFA) && (int64_t)place->offset + rule->cfa.offset < 0)
			*place = (struct place){.kind = PLACE_SAME};
}

// An address, and the instruction that it is about.
struct site {
	uint64_t rel_addr;
	uint64_t inside; // for a return address, a byte of the call, as the function may end with it
	bool is_return, lacks_fp;
};

static bool rule_from_cfi(struct tables *tables, struct cfi *cfi, struct site site, struct rule *rule)
{
	const struct cpu *cpu = tables->cpu;
	struct fde fde;
	if (!cfi_find(cfi, site.inside, &fde) || !cfi_rule(cfi, &fde, cpu, site.inside, rule))
		return false;
	if (site.lacks_fp && place_is(rule->cfa, PLACE_VALUE, cpu->fp)) {
		// The trace must find the prologue that the table describes: a function's cold part has none.
		struct place saved_fp = rule->registers[cpu->fp];
		return trace_from_start(tables->file, cpu, fde.start, fde.size + 1, site.rel_addr, rule) &&
		       place_is(rule->registers[cpu->fp], PLACE_AT, BASE_CFA) &&
		       rule->registers[cpu->fp].offset == saved_fp.offset;
	}
	if (fde.start == objfile_entry(tables->file))
		rule->flags |= RULE_ROOT_IF_LAST;
	return true;
}

static bool rule_from_code(struct tables *tables, struct site site, struct rule *rule)
{
	const struct cpu *cpu = tables->cpu;
	enum trace_result result = trace_to_return(tables->file, cpu, site.rel_addr, site.is_return, rule);
	if (result != TRACE_FAILED)
		return true;
	*rule = rule_of_record(cpu);
	rule->flags |= RULE_ASSUMES_RECORD;
	return true;
}

static bool rule_without_table(struct tables *tables, struct site site, struct rule *rule)
{
	if (trace_is_startup(tables->file, tables->cpu, site.inside)) {
		*rule = (struct rule){.flags = RULE_ROOT};
		return true;
	}
	if (!tables->has_opened_debug)
		open_debug_frame(tables);
	return rule_from_cfi(tables, &tables->debug_frame, site, rule) || rule_from_code(tables, site, rule);
}

static bool derive_rule(struct tables *tables, struct site site, struct rule *rule)
{
	const struct cpu *cpu = tables->cpu;
	bool has_table = rule_from_cfi(tables, &tables->eh_frame, site, rule);
	// Only then is code read, as touching it costs memory. arm64's vDSO has had wrong tables for signals.
	if ((!has_table || (rule->flags & RULE_INTERRUPTS)) &&
	    landmark_trampoline(tables->file, cpu, site.rel_addr, !site.is_return, rule))
		return true;
	if (!has_table && !rule_without_table(tables, site, rule))
		return false;
	if (site.is_return)
		return true;
	forget_popped(cpu, rule);
	if ((!has_table || cpu->link != NO_REGISTER) && landmark_follows_clone(tables->file, cpu, site.rel_addr))
		rule->flags |= RULE_ROOT_IF_LAST;
	return true;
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
	if (!tables->file)
		return NULL;
	uint64_t key = rel_addr << 2 | question;
	struct map_slot *slot = map_find(&tables->answers, key);
	if (slot)
		return slot->pointer;

	bool is_return = question & ASK_RETURN;
	struct site site = {rel_addr, rel_addr - is_return, is_return, question & ASK_WITHOUT_FP};
	struct rule rule;
	const struct rule *answer = NULL;
	if (derive_rule(tables, site, &rule)) {
		rule_finish(&rule, tables->cpu);
		answer = intern_rule(tables, &rule);
	}
	map_insert(&tables->answers, key)->pointer = (void *)answer;
	return answer;
}

enum call_kind {
	CALL_NONE = 1,
	CALL_INTO_TABLE, // straight to a function that has a table, and is not a PLT stub
	CALL_OTHER,
};

static enum call_kind classify_call(struct tables *tables, uint64_t rel_addr)
{
	struct call_site call;
	if (!landmark_call(tables->file, tables->cpu, rel_addr, &call)) {
		const struct rule *rule = tables_rule(tables, rel_addr, ASK_RETURN);
		return rule && (rule->flags & RULE_NOT_CALLED) ? CALL_OTHER : CALL_NONE;
	}
	struct fde fde;
	bool has_table =
		call.is_direct && cfi_find(&tables->eh_frame, call.target, &fde) && fde.start == call.target;
	return has_table && !trace_is_stub(tables->file, tables->cpu, call.target) ? CALL_INTO_TABLE : CALL_OTHER;
}

bool tables_could_return_to(struct tables *tables, uint64_t rel_addr, bool by_record)
{
	if (!tables->file)
		return false;
	struct map_slot *slot = map_insert(&tables->calls, rel_addr);
	if (!slot->number)
		slot->number = classify_call(tables, rel_addr);
	return slot->number == CALL_OTHER || (slot->number == CALL_INTO_TABLE && !by_record);
}
