#include "generated/frames.h"

#include "objfile/raw.h"
#include "runtime/target.h"
#include "unwind/instruction.h"
#include "unwind/trace.h"

enum {
	LARGEST_FRAME = 1 << 20,
	LONGEST_PROLOGUE = 1024,
	LONGEST_CALL = 7,
	LONGEST_ARM64_RETURN = 40,
};

struct frame_rule frame_rule_at_entry(uint32_t arch)
{
	int32_t pushed = arch == PC_ARCH_X86_64 ? WORD_SIZE : 0;
	return (struct frame_rule){true, .size = pushed, .return_slot = -pushed};
}

struct frame_rule frame_rule_of_size(uint64_t size)
{
	bool is_known = size >= 2 * WORD_SIZE && size <= LARGEST_FRAME;
	return (struct frame_rule){is_known, false, is_known ? (int32_t)size : 0, -2 * WORD_SIZE, -WORD_SIZE};
}

struct frame_rule frame_rule_by_fp(void)
{
	return (struct frame_rule){true, true, 2 * WORD_SIZE, -2 * WORD_SIZE, -WORD_SIZE};
}

static struct frame_rule shorten(const struct cpu *cpu, const struct rule *rule)
{
	struct place fp = rule->registers[cpu->fp], pc = rule->return_address;
	bool by_fp = place_is(rule->cfa, PLACE_VALUE, cpu->fp);
	bool has_fp_slot = place_is(fp, PLACE_AT, BASE_CFA), has_return_slot = place_is(pc, PLACE_AT, BASE_CFA);
	bool is_known = (by_fp || place_is(rule->cfa, PLACE_VALUE, cpu->sp)) &&
	                (has_fp_slot || fp.kind == PLACE_SAME) &&
	                (has_return_slot || place_is(pc, PLACE_VALUE, cpu->link));
	return (struct frame_rule){is_known, by_fp, rule->cfa.offset, has_fp_slot ? fp.offset : 0,
	                           has_return_slot ? pc.offset : 0};
}

struct frame_rule frame_rule_to_return(const pc_runtime_process *process, uint64_t pc, uint64_t reach,
                                       bool may_call)
{
	SCOPED(buffer) code = {0};
	if (!target_bytes(process, pc, reach, reach, &code))
		return (struct frame_rule){0};
	const struct cpu *cpu = cpu_of_arch(process->arch);
	struct objfile *file = objfile_open_raw(buffer_span(&code), pc);
	struct rule rule;
	enum trace_result result = trace_to_return(&(struct trace){file, cpu}, pc, false, &rule);
	objfile_close(file);
	bool is_found = result == TRACE_CERTAIN || (may_call && result == TRACE_PAST_CALLS);
	return is_found ? shorten(cpu, &rule) : (struct frame_rule){0};
}

struct frame_rule frame_rule_since(const pc_runtime_process *process, uint64_t start, uint64_t pc)
{
	SCOPED(buffer) code = {0};
	if (pc < start || !target_bytes(process, start, pc - start, LONGEST_PROLOGUE, &code))
		return (struct frame_rule){0};
	const struct cpu *cpu = cpu_of_arch(process->arch);
	struct objfile *file = objfile_open_raw(buffer_span(&code), start);
	struct rule rule;
	bool is_found =
		trace_from_start(&(struct trace){file, cpu}, start, pc - start + 1, (struct site){pc, pc}, &rule);
	objfile_close(file);
	return is_found ? shorten(cpu, &rule) : (struct frame_rule){0};
}

bool frame_rule_apply(const pc_runtime_process *process, const pc_walk *walk, struct frame_rule rule,
                      struct frame frame, struct frame *caller)
{
	uint64_t sp = (rule.by_fp ? frame.fp : frame.sp) + (uint64_t)rule.size;
	*caller = (struct frame){rule.return_slot ? 0 : walk_register(walk, PC_ARM64_LR), sp, frame.fp};
	bool was_read = (!rule.fp_slot ||
	                 process->read_sampled(process, sp + (uint64_t)rule.fp_slot, &caller->fp, WORD_SIZE)) &&
	                (!rule.return_slot ||
	                 process->read_sampled(process, sp + (uint64_t)rule.return_slot, &caller->pc, WORD_SIZE));
	caller->pc = walk_code_address(walk, caller->pc);
	return was_read;
}

// The length of "ff /2", by the byte after its opcode. 0 for another instruction.
static size_t indirect_call_length(uint8_t modrm)
{
	static const uint8_t by_mode[] = {2, 3, 6, 2};
	unsigned mode = modrm >> 6, base = modrm & 7;
	if ((modrm >> 3 & 7) != 2)
		return 0;
	return mode == 0 && base == 5 ? 6 : by_mode[mode] + (size_t)(mode != 3 && base == 4);
}

bool code_follows_call(const pc_runtime_process *process, uint64_t pc)
{
	if (process->arch == PC_ARCH_ARM64) {
		uint64_t word = target_number(process, pc - 4, 4);
		return word >> 26 == 0x25 || (word & 0xfffffc1f) == 0xd63f0000; // bl, blr
	}
	uint8_t bytes[LONGEST_CALL];
	if (!process->read(process, pc - sizeof bytes, bytes, sizeof bytes))
		return false;
	for (size_t i = 0; i + 1 < sizeof bytes; i++)
		if (bytes[i] == 0xff && indirect_call_length(bytes[i + 1]) == sizeof bytes - i)
			return true;
	return bytes[sizeof bytes - 5] == 0xe8;
}

bool code_has_popped_record(const pc_runtime_process *process, uint64_t pc)
{
	for (uint64_t back = 4; process->arch == PC_ARCH_ARM64 && back <= LONGEST_ARM64_RETURN; back += 4) {
		uint64_t word = target_number(process, pc - back, 4);
		if (word == 0xa8c17bfd) // ldp x29, x30, [sp], #16
			return true;
		if (word >> 24 == 0xd6 || (word >> 26 & 0x1f) == 5) // ret, br, blr; b, bl
			break;
	}
	return false;
}

// Fails in an epilogue, which restores the frame pointer, and where the amount cannot be told.
static bool find_sp_change(const struct cpu *cpu, const struct instruction *instruction, int64_t *change)
{
	*change = 0;
	for (unsigned i = 0; i < instruction->effect_count; i++) {
		struct effect effect = instruction->effects[i];
		bool restores_fp = effect.kind == EFFECT_LOAD && effect.subject == cpu->fp && effect.base == cpu->sp;
		if (effect.kind == EFFECT_ADD && effect.subject == cpu->sp && effect.base == cpu->sp)
			*change += effect.offset;
		else if (restores_fp || (effect.kind != EFFECT_STORE && effect.subject == cpu->sp))
			return false;
	}
	return !(instruction->clobbered & REGISTER_BIT(cpu->sp));
}

uint64_t code_pushed_size(const pc_runtime_process *process, uint64_t pc, uint64_t reach)
{
	SCOPED(buffer) code = {0};
	if (!target_bytes(process, pc, reach, reach, &code))
		return 0;
	const struct cpu *cpu = cpu_of_arch(process->arch);
	struct objfile *file = objfile_open_raw(buffer_span(&code), pc);
	int64_t popped = 0, most_popped = 0, change;
	for (uint64_t at = pc, next; at - pc < reach; at = next) {
		struct instruction instruction = instruction_of(file, cpu, at);
		if (instruction.flow > FLOW_BRANCH || !find_sp_change(cpu, &instruction, &change))
			break;
		// A change counts only once other code follows, as it may be the start of an epilogue.
		if (!change)
			most_popped = MAX(most_popped, popped);
		popped += change;
		next = instruction.flow == FLOW_JUMP ? instruction.target : at + instruction.size;
		if (next <= at)
			break;
	}
	objfile_close(file);
	return (uint64_t)most_popped;
}

size_t code_frame_start(uint32_t arch, struct span code)
{
	for (size_t at = 0; at + 4 <= code.size; at += arch == PC_ARCH_ARM64 ? 4 : 1) {
		uint64_t word = field_of(code, at, 4);
		// "add x29, sp, #n"; and "push rbp; mov rbp, rsp", of which there are two spellings.
		if (arch == PC_ARCH_ARM64 ? (word & 0xffc003ff) == 0x910003fd
		                          : word == 0xe5894855 || word == 0xec8b4855)
			return at + 4;
	}
	return 0;
}

uint64_t walk_register(const pc_walk *walk, unsigned number)
{
	return walk->known >> number & 1 ? walk->registers[number] : 0;
}

static unsigned sp_number(const pc_walk *walk)
{
	return walk->arch == PC_ARCH_ARM64 ? PC_ARM64_SP : PC_X86_64_RSP;
}

static unsigned fp_number(const pc_walk *walk)
{
	return walk->arch == PC_ARCH_ARM64 ? PC_ARM64_FP : PC_X86_64_RBP;
}

struct frame walk_frame(const pc_walk *walk)
{
	return (struct frame){walk->pc, walk_register(walk, sp_number(walk)),
	                      walk_register(walk, fp_number(walk))};
}

uint64_t walk_code_address(const pc_walk *walk, uint64_t word)
{
	if (walk->arch != PC_ARCH_ARM64)
		return word;
	return word & (walk->address_mask ? walk->address_mask : cpu_of_arch(walk->arch)->address_mask);
}

bool walk_is_at_leaf(const pc_walk *walk)
{
	return walk->frames[walk->frame_count - 1].kind != PC_FRAME_RETURN;
}

void walk_insert(pc_walk *walk, const pc_location *location)
{
	if (!location || walk->frame_count == walk->frame_capacity)
		return;
	pc_frame *last = &walk->frames[walk->frame_count++ - 1];
	last[1] = *last;
	*last = (pc_frame){PC_FRAME_LOCATION, .location = location};
}

uint32_t walk_go_to(pc_walk *walk, struct frame caller, uint32_t frame_kind)
{
	if (walk->frame_count == walk->frame_capacity)
		return walk_end(walk, PC_WALK_FULL);
	walk->pc = caller.pc;
	walk->registers[sp_number(walk)] = caller.sp;
	walk->registers[fp_number(walk)] = caller.fp;
	walk->known = (uint64_t)(caller.sp != 0) << sp_number(walk) | UINT64_C(1) << fp_number(walk);
	walk->frames[walk->frame_count - 1] = (pc_frame){frame_kind, {caller.pc}};
	return PC_STEP_TAKEN;
}

uint32_t walk_end(pc_walk *walk, uint32_t result)
{
	walk->frame_count--;
	return result;
}
