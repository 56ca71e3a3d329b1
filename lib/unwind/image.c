#include "unwind/image.h"

#include "base/text.h"
#include "objfile/symbols.h"
#include "unwind/compact.h"
#include "unwind/instruction.h"
#include "unwind/landmarks.h"
#include "unwind/pe.h"
#include "unwind/trace.h"

enum {
	MOST_INSTRUCTIONS_SCANNED = 4096,
	COST_OF_A_TAIL_CALL = 64, // which bounds the recursion
};

static struct span section_bytes(struct objfile *file, const char *name)
{
	struct objfile_section section;
	return objfile_section(file, name, &section) ? section.bytes : (struct span){0};
}

static bool starts_threads(const pc_module *module)
{
	static const char *const names[] = {"ntdll.dll", "dyld", "libdyld.dylib", "libsystem_pthread.dylib",
	                                    "libthr.so.3"};
	for (size_t i = 0; module->path && i < COUNT_OF(names); i++)
		if (text_equal(text_file_name(module->path), names[i]))
			return true;
	return false;
}

bool image_init(struct image *image, const pc_host *host, const pc_module *module, pc_error *error)
{
	struct objfile *file = objfile_open_module(host, module, error);
	const struct cpu *cpu = file ? cpu_named(objfile_identity(file)->arch) : NULL;
	if (!cpu || objfile_is_big_endian(file)) {
		if (file)
			error_set(error, "only code for x86-64, x86 and arm64 can be unwound");
		objfile_close(file);
		return false;
	}
	*image = (struct image){host, module, file, cpu, starts_threads(module), .code = {file, cpu}};
	cfi_init_eh_frame(&image->eh_frame, file);
	if (cpu->word_size == 8)
		image->go = go_table_find(file);
	if (objfile_format(file) == OBJFILE_PE && cpu->arch == PC_ARCH_X86_64)
		image->pdata = section_bytes(file, ".pdata");
	if (objfile_format(file) == OBJFILE_MACHO)
		image->unwind_info = section_bytes(file, ".unwind_info");
	return true;
}

void image_deinit(struct image *image)
{
	cfi_deinit(&image->eh_frame);
	cfi_deinit(&image->debug_frame);
	code_reader_deinit(&image->code);
	objfile_close(image->debug_file);
	objfile_close(image->file);
}

static bool accept_debug_file(void *context, const char *path, pc_error *refusal)
{
	struct image *image = context;
	image->debug_file = objfile_open_matching(path, image->module, refusal);
	return image->debug_file != NULL;
}

static struct cfi *debug_frame_of(struct image *image)
{
	if (image->has_debug_frame)
		return &image->debug_frame;
	image->has_debug_frame = true;
	// Without an id, nothing here would tell a stale debug file from the right one.
	if (objfile_format(image->file) == OBJFILE_ELF && image->module->code_id &&
	    !objfile_has_section(image->file, ".debug_frame")) {
		pc_file_query query = {sizeof query,
		                       PC_FILE_DEBUG,
		                       image->module,
		                       .name = span_text(section_bytes(image->file, ".gnu_debuglink"), 0),
		                       .beside = objfile_path(image->file),
		                       .flags = PC_QUERY_LOCAL};
		image->host->locate(image->host, &query, accept_debug_file, image);
	}
	cfi_init_debug_frame(&image->debug_frame, image->debug_file ? image->debug_file : image->file);
	return &image->debug_frame;
}

static bool rule_from_fde(const struct image *image, const struct cfi *cfi, const struct fde *fde,
                          struct site site, struct rule *rule)
{
	const struct cpu *cpu = image->cpu;
	if (!cfi_rule(cfi, fde, cpu, site.inside, rule))
		return false;
	if (site.lacks_fp && place_is(rule->cfa, PLACE_VALUE, cpu->fp)) {
		// The trace must find the prologue that the table describes: a function's cold part has none.
		struct place saved_fp = rule->registers[cpu->fp];
		return trace_from_start(&(struct trace){image->file, cpu}, fde->start, fde->size, site, rule) &&
		       place_is(rule->registers[cpu->fp], PLACE_AT, BASE_CFA) &&
		       rule->registers[cpu->fp].offset == saved_fp.offset;
	}
	if (fde->start == objfile_entry(image->file))
		rule->flags |= RULE_ROOT_IF_LAST;
	return true;
}

static bool rule_from_cfi(const struct image *image, struct cfi *cfi, struct site site, struct rule *rule)
{
	struct fde fde;
	return cfi_find(cfi, site.inside, &fde) && rule_from_fde(image, cfi, &fde, site, rule);
}

static bool rule_from_compact(struct image *image, struct site site, struct rule *rule)
{
	// Apple's compilers describe no epilogues, even in DWARF, so a running function is better read.
	if (!site.is_return && code_reader_rule(&image->code, site, rule))
		return true;
	struct compact_entry entry;
	struct fde fde;
	uint32_t fde_offset;
	if (!compact_find(image->unwind_info, site.inside, &entry))
		return false;
	if (!compact_defers(image->cpu, entry, &fde_offset))
		return compact_rule(image->file, image->cpu, entry, rule);
	return cfi_read_fde(&image->eh_frame, fde_offset, &fde) && site.inside - fde.start < fde.size &&
	       rule_from_fde(image, &image->eh_frame, &fde, site, rule);
}

static bool rule_from_tables(struct image *image, struct site site, struct rule *rule)
{
	return go_rule(&image->go, image->file, image->cpu, site, rule) ||
	       pe_rule(image->file, image->pdata, site, rule) ||
	       (image->unwind_info.size && rule_from_compact(image, site, rule)) ||
	       rule_from_cfi(image, &image->eh_frame, site, rule);
}

// Coroutine libraries give a new stack a return address that no call has pushed: that of a function, or of a
// few instructions that end the program.
static bool is_planted(struct image *image, struct site site, bool has_table)
{
	struct fde fde;
	struct call_site call;
	bool is_function =
		site.is_return && cfi_find(&image->eh_frame, site.rel_addr, &fde) && fde.start == site.rel_addr;
	if (!site.is_return || (has_table && !is_function) ||
	    landmark_call(image->file, image->cpu, site.rel_addr, &call))
		return false;
	struct trace trace = {image->file, image->cpu};
	struct rule rule;
	return is_function || (trace_can_decode(image->cpu) &&
	                       trace_to_return(&trace, site.rel_addr, false, &rule) == TRACE_FAILED);
}

// musl's clone, and the trampolines of coroutine libraries: they have no frame, call a function that they
// were given, and then can only stop.
static bool calls_entry_function(const struct image *image, struct site site)
{
	struct call_site call;
	return site.is_return && landmark_call(image->file, image->cpu, site.rel_addr, &call) &&
	       !call.is_direct && trace_ends_in_trap(&(struct trace){image->file, image->cpu}, site.rel_addr);
}

static struct rule rule_without_table(struct image *image, struct site site)
{
	struct rule rule = {.flags = RULE_ROOT};
	if (trace_is_startup(image->file, image->cpu, site.inside) ||
	    rule_from_cfi(image, debug_frame_of(image), site, &rule) ||
	    code_reader_rule(&image->code, site, &rule))
		return rule;
	if (calls_entry_function(image, site))
		return (struct rule){.flags = RULE_ROOT};
	// Windows requires an entry of every function that has a frame.
	bool is_leaf = image->pdata.size && !site.is_return;
	rule = is_leaf ? rule_at_entry(image->cpu) : rule_of_record(image->cpu);
	rule.flags |= is_leaf ? RULE_NEEDS_PROOF : RULE_ASSUMES_RECORD;
	return rule;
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

void image_rule(struct image *image, struct site site, struct rule *rule)
{
	const struct cpu *cpu = image->cpu;
	if (site.doubts_table && code_reader_rule(&image->code, site, rule)) {
		rule_finish(rule, cpu);
		return;
	}
	bool has_table = rule_from_tables(image, site, rule);
	// Code is read only where it may matter, as touching it costs memory. arm64's vDSO has had wrong tables
	// for signal frames, and Go's table does not know that its own trampoline is one.
	bool may_be_trampoline = !has_table || (rule->flags & RULE_INTERRUPTS) || image->go.function_count;
	if (!may_be_trampoline || !landmark_trampoline(image->file, cpu, site.rel_addr, !site.is_return, rule)) {
		if (!(has_table && (rule->flags & (RULE_INTERRUPTS | RULE_NOT_CALLED))) &&
		    !image->go.function_count && is_planted(image, site, has_table))
			*rule = (struct rule){.flags = RULE_ROOT | RULE_PLANTED};
		else if (!has_table)
			*rule = rule_without_table(image, site);
		if (!site.is_return)
			forget_popped(cpu, rule);
	}
	if (!site.is_return && (!has_table || cpu->link != NO_REGISTER) &&
	    landmark_follows_clone(image->file, cpu, site.rel_addr))
		rule->flags |= RULE_ROOT_IF_LAST;
	if (image->starts_threads)
		rule->flags |= RULE_ROOT_IF_ZERO;
	rule_finish(rule, cpu);
}

// Whether the function that starts at `rel_addr` may end by jumping to code that has no table.
static bool may_jump_off_tables(struct image *image, uint64_t rel_addr, unsigned *budget)
{
	const struct cpu *cpu = image->cpu;
	struct fde fde;
	if (cpu->word_size != 8 || !cfi_find(&image->eh_frame, rel_addr, &fde) ||
	    objfile_is_among_stubs(image->file, rel_addr))
		return true;
	struct instruction instruction;
	for (uint64_t at = rel_addr; at - fde.start < fde.size && *budget; at += instruction.size) {
		--*budget;
		instruction = instruction_of(image->file, cpu, at);
		bool is_direct = instruction.flow == FLOW_JUMP && instruction.target - fde.start >= fde.size;
		bool is_computed = instruction.flow == FLOW_COMPUTED_JUMP || instruction.is_slot_jump;
		struct rule rule;
		if (!(is_direct || is_computed) || !cfi_rule(&image->eh_frame, &fde, cpu, at, &rule) ||
		    !place_is(rule.cfa, PLACE_VALUE, cpu->sp) || rule.cfa.offset != rule_at_entry(cpu).cfa.offset)
			continue;
		*budget -= MIN(*budget, COST_OF_A_TAIL_CALL);
		if (is_computed || may_jump_off_tables(image, instruction.target, budget))
			return true;
	}
	return false;
}

enum call_kind image_call_before(struct image *image, uint64_t rel_addr)
{
	struct call_site call;
	unsigned budget = MOST_INSTRUCTIONS_SCANNED;
	if (!landmark_call(image->file, image->cpu, rel_addr, &call))
		return CALL_NONE;
	return call.is_direct && !may_jump_off_tables(image, call.target, &budget) ? CALL_INTO_TABLE : CALL_OTHER;
}
