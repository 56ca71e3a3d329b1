// The layout is that of _func in Go's runtime/runtime2.go.
#include "unwind/go.h"

#include "base/cursor.h"
#include "base/text.h"
#include "objfile/symbols.h"
#include "unwind/instruction.h"
#include "unwind/trace.h"

enum {
	FLAG_TOP_FRAME = 1 << 0,
	FLAG_WRITES_SP = 1 << 1,
};

struct function {
	uint64_t start;
	const char *name;
	uint32_t depths; // where in the programs its stack depths are
	uint8_t flags;
};

static void note_text_start(void *context, const struct objfile_symbol *symbol)
{
	if (text_equal(symbol->name, "runtime.text"))
		*(uint64_t *)context = symbol->rel_addr;
}

static bool find_header(struct go_header *header, struct objfile *file)
{
	struct objfile_section section;
	if (objfile_section(file, ".gopclntab", &section) ||
	    objfile_section(file, ".data.rel.ro.gopclntab", &section))
		return go_header_read(header, file, section.bytes);
	// A C linker merges it with the other data that needs relocating.
	if (objfile_has_section(file, ".go.buildinfo") && objfile_section(file, ".data.rel.ro", &section))
		for (size_t offset = 0; offset < section.bytes.size; offset += 8)
			if (go_header_read(header, file, span_slice(section.bytes, offset, section.bytes.size - offset)))
				return true;
	return false;
}

void go_table_init(struct go_table *table, struct objfile *file)
{
	*table = (struct go_table){0};
	if (objfile_pointer_size(file) != 8 || objfile_is_big_endian(file) || !find_header(&table->header, file))
		return;
	uint64_t image_base = objfile_identity(file)->image_base;
	if (table->header.text_address) {
		table->text_start = table->header.text_address - image_base;
		return;
	}
	// The loader fills that field in. Go's code comes first, unless a C linker has put start-up code there.
	struct objfile_section text;
	if (!objfile_has_section(file, ".init") && objfile_section(file, ".text", &text))
		table->text_start = text.address - image_base;
	else
		objfile_symbols(file, note_text_start, &table->text_start);
	if (!table->text_start)
		table->header.function_count = 0;
}

static uint64_t start_of(const struct go_table *table, uint64_t index)
{
	struct cursor cursor = cursor_at(table->header.functions, index * 8);
	return table->text_start + cursor_u32(&cursor);
}

static bool find_function(const struct go_table *table, uint64_t rel_addr, struct function *function)
{
	// One more entry follows the last, for the end of the code.
	uint64_t low = 0, high = table->header.function_count;
	if (!high || rel_addr < start_of(table, low) || rel_addr >= start_of(table, high))
		return false;
	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;
		*(start_of(table, middle) <= rel_addr ? &low : &high) = middle;
	}
	struct cursor cursor = cursor_at(table->header.functions, low * 8 + 4);
	cursor_seek(&cursor, cursor_u32(&cursor));
	function->start = table->text_start + cursor_u32(&cursor);
	function->name = span_text(table->header.names, cursor_u32(&cursor));
	cursor_skip(&cursor, 8); // args, deferreturn
	function->depths = cursor_u32(&cursor);
	cursor_skip(&cursor, table->header.is_1_20 ? 21 : 17); // up to and with funcID
	function->flags = cursor_u8(&cursor);
	return !cursor.failed && function->name && function->depths;
}

// How far the stack pointer is below where it was at the function's start.
static bool find_depth(const struct go_table *table, const struct function *function, uint64_t rel_addr,
                       int64_t *depth)
{
	struct cursor cursor = cursor_at(table->header.programs, function->depths);
	uint64_t value = UINT64_MAX;
	for (uint64_t end = function->start; end <= rel_addr;) {
		uint64_t zigzag = cursor_uleb(&cursor);
		if (cursor.failed || (!zigzag && end != function->start))
			return false;
		value += zigzag >> 1 ^ -(zigzag & 1);
		end += cursor_uleb(&cursor) * table->header.instruction_size;
	}
	*depth = (int64_t)value;
	return value <= INT32_MAX;
}

static bool is_named(const struct function *function, const char *name)
{
	return text_equal(text_after(function->name, "runtime."), name);
}

// A frame begins with the caller's frame pointer, once the prologue has come to that.
static struct rule x86_64_rule(const struct objfile *file, const struct cpu *cpu, struct site site,
                               int64_t depth)
{
	struct rule rule = rule_at_entry(cpu);
	rule.cfa = place_value(cpu->sp, depth + 8);
	struct instruction next = {0};
	if (!site.is_return)
		next = instruction_of_x86_64(file, site.rel_addr);
	bool is_saving =
		next.effect_count && next.effects[0].kind == EFFECT_STORE && next.effects[0].subject == cpu->fp;
	if (depth && !is_saving) {
		rule.registers[cpu->fp] = place_at(BASE_CFA, -16);
	}
	if (site.is_return)
		rule.flags = depth ? RULE_KEEPS_RECORD : RULE_CALLERS_RECORD;
	return rule;
}

// A frame ends with the return address, and has the caller's frame pointer just below that.
static struct rule arm64_rule(const struct cpu *cpu, struct site site, int64_t depth, bool is_injected)
{
	struct rule rule = rule_at_entry(cpu);
	// The signal handler that fakes a call saves the link register in two more words.
	int64_t size = depth + (is_injected ? 16 : 0);
	rule.cfa = place_value(cpu->sp, size);
	if (is_injected)
		rule.registers[cpu->link] = place_at(BASE_CFA, -16);
	if (depth) {
		rule.return_address = place_at(BASE_CFA, -size);
		rule.registers[cpu->fp] =
			site.is_return ? place_at(BASE_CFA, -size - 8) : (struct place){.kind = PLACE_UNKNOWN};
	}
	return rule;
}

bool go_rule(const struct go_table *table, const struct objfile *file, const struct cpu *cpu,
             struct site site, struct rule *rule)
{
	struct function function;
	int64_t depth;
	if (!find_function(table, site.inside, &function) || !find_depth(table, &function, site.inside, &depth))
		return false;
	// The scheduler starts its stack afresh in these two. The goroutine may by now be running elsewhere.
	bool leaves_goroutine =
		site.is_return && (is_named(&function, "mcall") || is_named(&function, "morestack"));
	if (leaves_goroutine || ((function.flags & FLAG_TOP_FRAME) && !is_named(&function, "sigtramp"))) {
		*rule = (struct rule){.flags = RULE_ROOT};
		return true;
	}
	// A new thread has its parent's frame pointer.
	bool is_clone = is_named(&function, "clone");
	if ((function.flags & FLAG_WRITES_SP) && !is_clone) {
		// Once the stack is switched, the frame pointer is the only link to the goroutine's.
		uint64_t size = site.rel_addr - function.start + 1;
		if (site.is_return || !trace_from_start(file, cpu, function.start, size, site, rule)) {
			*rule = rule_of_record(cpu);
			rule->flags |= depth ? 0 : RULE_CALLERS_RECORD;
		}
		return true;
	}
	bool is_injected = is_named(&function, "asyncPreempt") || is_named(&function, "sigpanic");
	*rule = cpu->arch == PC_ARCH_ARM64 ? arm64_rule(cpu, site, depth, is_injected)
	                                   : x86_64_rule(file, cpu, site, depth);
	rule->flags |= (is_injected ? RULE_INTERRUPTS : 0) | (is_clone ? RULE_ROOT_IF_LAST : 0);
	return true;
}
