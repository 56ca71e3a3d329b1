#include "unwind/code_reader.h"

#include "base/hash.h"
#include "objfile/symbols.h"
#include "unwind/function_start.h"
#include "unwind/instruction.h"
#include "unwind/trace.h"

enum {
	STEPS_WORTH_KEEPING = 512, // a trace that is shorter costs less than remembering it
};

struct function_bounds {
	uint64_t start, size;
};

struct stretch {
	uint64_t start, end;
	uint32_t rule; // in stretch_rules; NO_ROW where the code does not tell
};

void code_reader_deinit(struct code_reader *reader)
{
	vec_deinit(&reader->functions);
	vec_deinit(&reader->stretches);
	vec_deinit(&reader->stretch_rules);
}

static void add_function(void *context, const struct objfile_symbol *symbol)
{
	struct code_reader *reader = context;
	// A label may be in the middle of a function, and so is the start of a part that GCC has moved out.
	if (!symbol->is_label && !strstr(symbol->name, ".cold"))
		vec_push(&reader->functions,
		         (struct function_bounds){symbol->rel_addr, symbol->size ? symbol->size : symbol->reach});
}

// This and the next take arrays of structs that begin with their start.
static int compare_starts(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static const void *last_starting_by(const void *items, size_t count, size_t item_size, uint64_t rel_addr)
{
	size_t low = 0, high = count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (compare_starts((const char *)items + middle * item_size, &rel_addr) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? (const char *)items + (low - 1) * item_size : NULL;
}

static bool find_function(struct code_reader *reader, uint64_t rel_addr, struct function_bounds *bounds)
{
	struct objfile_function function;
	if (objfile_format(reader->file) != OBJFILE_ELF) {
		if (!objfile_function_at(reader->file, rel_addr, &function) || function.entry != function.rel_addr)
			return false;
		*bounds = (struct function_bounds){function.rel_addr, function.size};
		return true;
	}
	if (!reader->has_functions) {
		reader->has_functions = true;
		objfile_symbols(reader->file, add_function, reader);
		vec_sort(&reader->functions, compare_starts);
	}
	const struct function_bounds *found =
		last_starting_by(reader->functions.items, reader->functions.count, sizeof *found, rel_addr);
	*bounds = found ? *found : (struct function_bounds){0};
	return rel_addr - bounds->start < bounds->size;
}

static bool trace_rule(struct code_reader *reader, struct trace *trace, struct site site, struct rule *rule)
{
	enum trace_result forward = trace_to_return(trace, site.rel_addr, site.is_return, rule);
	if (forward == TRACE_CERTAIN && !(site.lacks_fp && rule->cfa.base == reader->cpu->fp))
		return true;
	struct function_bounds function;
	struct rule since_start;
	bool has_symbol = find_function(reader, site.inside, &function);
	if (has_symbol && trace_from_start(trace, function.start, function.size, site, &since_start)) {
		*rule = since_start;
		// With no frame and no way out, it may be where a coroutine starts.
		if (forward == TRACE_FAILED && site.is_return && place_is(rule->cfa, PLACE_VALUE, reader->cpu->sp) &&
		    rule->cfa.offset == rule_at_entry(reader->cpu).cfa.offset &&
		    trace_ends_in_trap(trace, site.rel_addr))
			rule->flags |= RULE_ROOT_IF_LAST;
		return true;
	}
	return forward != TRACE_FAILED ||
	       trace_to_return_without_frame(trace, site.rel_addr, site.is_return, rule) ||
	       (!has_symbol && rule_from_unnamed_start(trace, site, rule));
}

static const struct stretch *find_stretch(const struct code_reader *reader, uint64_t rel_addr)
{
	const struct stretch *found =
		last_starting_by(reader->stretches.items, reader->stretches.count, sizeof *found, rel_addr);
	return found && rel_addr < found->end ? found : NULL;
}

static uint32_t base_of(struct place place)
{
	bool has_base = place.kind == PLACE_VALUE || place.kind == PLACE_AT;
	return has_base && place.base < PC_REGISTER_COUNT ? REGISTER_BIT(place.base) : 0;
}

// The registers that must keep their values for the rule to stay true.
static uint32_t registers_read_by(const struct cpu *cpu, const struct rule *rule)
{
	uint32_t read = REGISTER_BIT(cpu->sp) | base_of(rule->cfa) | base_of(rule->return_address);
	for (unsigned number = 0; number < PC_REGISTER_COUNT; number++) {
		struct place place = rule->registers[number];
		read |= place.kind == PLACE_SAME ? cpu->preserved & REGISTER_BIT(number) : base_of(place);
	}
	return read;
}

static uint32_t registers_written_by(const struct instruction *instruction)
{
	uint32_t written = instruction->clobbered;
	for (unsigned i = 0; i < instruction->effect_count; i++)
		if (instruction->effects[i].kind != EFFECT_STORE)
			written |= REGISTER_BIT(instruction->effects[i].subject);
	return written;
}

// A rule stays true along every path from its address, until a register that it reads is written. In a long
// kernel that is nearly all of the function, which so needs no second trace.
static void keep_stretches(struct code_reader *reader, uint64_t rel_addr, const struct rule *rule)
{
	uint32_t row = rule ? (uint32_t)reader->stretch_rules.count : NO_ROW;
	uint32_t read = rule ? registers_read_by(reader->cpu, rule) : REGISTER_BIT(reader->cpu->sp);
	if (rule)
		vec_push(&reader->stretch_rules, *rule);
	VEC(struct stretch) found = {0};
	VEC(uint64_t) waiting = {0};
	SCOPED(map) seen = {0};
	vec_push(&waiting, rel_addr);
	while (waiting.count) {
		uint64_t start = waiting.items[--waiting.count], at = start;
		for (bool goes_on = true; goes_on && !find_stretch(reader, at) && !map_insert(&seen, at)->number++;) {
			struct instruction instruction = instruction_of(reader->file, reader->cpu, at);
			at += instruction.size;
			if (registers_written_by(&instruction) & read)
				break;
			if (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_BRANCH)
				vec_push(&waiting, instruction.target);
			goes_on = instruction.flow == FLOW_NEXT || instruction.flow == FLOW_BRANCH;
		}
		if (at > start)
			vec_push(&found, (struct stretch){start, at, row});
	}
	vec_each (stretch, &found)
		vec_push(&reader->stretches, *stretch);
	vec_sort(&reader->stretches, compare_starts);
	vec_deinit(&found);
	vec_deinit(&waiting);
}

bool code_reader_rule(struct code_reader *reader, struct site site, struct rule *rule)
{
	// Call sites are few, and their rules are cached one by one.
	bool may_share = !site.is_return && !site.lacks_fp;
	const struct stretch *known = may_share ? find_stretch(reader, site.rel_addr) : NULL;
	if (known && known->rule != NO_ROW)
		*rule = reader->stretch_rules.items[known->rule];
	if (known)
		return known->rule != NO_ROW;
	struct trace trace = {reader->file, reader->cpu};
	bool is_found = trace_rule(reader, &trace, site, rule);
	if (may_share && trace.step_count > STEPS_WORTH_KEEPING)
		keep_stretches(reader, site.rel_addr, is_found ? rule : NULL);
	return is_found;
}
