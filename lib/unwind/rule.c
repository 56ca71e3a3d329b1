#include "unwind/rule.h"

#include "base/text.h"

static const struct {
	const char *name;
	struct cpu cpu;
} cpus[] = {
	// rbx, rbp and r12 to r15
	{"x86_64", {PC_ARCH_X86_64, 8, PC_X86_64_RSP, PC_X86_64_RBP, NO_REGISTER, 16, 0xf048, UINT64_MAX}},
	// x19 to x29. Linux gives a process 48 bits of address unless it asks for more.
	{"arm64", {PC_ARCH_ARM64, 8, PC_ARM64_SP, PC_ARM64_FP, PC_ARM64_LR, 32, 0x3ff80000, UINT64_MAX >> 16}},
	// ebx, ebp, esi and edi
	{"x86", {PC_ARCH_X86, 4, PC_X86_ESP, PC_X86_EBP, NO_REGISTER, 8, 0xe8, UINT32_MAX}},
};

const struct cpu *cpu_of_arch(uint32_t arch)
{
	for (size_t i = 0; i < COUNT_OF(cpus); i++)
		if (cpus[i].cpu.arch == arch)
			return &cpus[i].cpu;
	return NULL;
}

const struct cpu *cpu_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(cpus); i++)
		if (text_equal(cpus[i].name, name))
			return &cpus[i].cpu;
	return NULL;
}

struct rule rule_at_entry(const struct cpu *cpu)
{
	if (cpu->link != NO_REGISTER)
		return (struct rule){.cfa = place_value(cpu->sp, 0), .return_address = place_value(cpu->link, 0)};
	return (struct rule){.cfa = place_value(cpu->sp, cpu->word_size),
	                     .return_address = place_at(BASE_CFA, -cpu->word_size)};
}

struct rule rule_of_record(const struct cpu *cpu)
{
	struct rule rule = {.flags = RULE_KEEPS_RECORD,
	                    .cfa = place_value(cpu->fp, 2 * cpu->word_size),
	                    .return_address = place_at(BASE_CFA, -cpu->word_size)};
	// With a link register, the record may lie anywhere in the frame, so it does not give the frame's end.
	uint32_t lost = cpu->preserved | (cpu->link == NO_REGISTER ? 0 : REGISTER_BIT(cpu->sp));
	for (unsigned number = 0; number < PC_REGISTER_COUNT; number++)
		if (lost & REGISTER_BIT(number))
			rule.registers[number].kind = PLACE_UNKNOWN;
	rule.registers[cpu->fp] = place_at(BASE_CFA, -2 * cpu->word_size);
	rule_finish(&rule, cpu);
	return rule;
}

void rule_finish(struct rule *rule, const struct cpu *cpu)
{
	rule->changed = 0;
	for (unsigned number = 0; number < PC_REGISTER_COUNT; number++)
		if (rule->registers[number].kind != PLACE_SAME)
			rule->changed |= REGISTER_BIT(number);

	struct place saved_fp = rule->registers[cpu->fp];
	if (!place_is(saved_fp, PLACE_AT, BASE_CFA) || !place_is(rule->return_address, PLACE_AT, BASE_CFA) ||
	    rule->return_address.offset != (int64_t)saved_fp.offset + cpu->word_size)
		return;
	// arm64's procedure call standard stores x29 beside x30 only to make a record. On x86 the first
	// push may be of any register, so there the frame must be seen to hang on it.
	if (cpu->link != NO_REGISTER ||
	    (place_is(rule->cfa, PLACE_VALUE, cpu->fp) && rule->cfa.offset == -(int64_t)saved_fp.offset))
		rule->flags |= RULE_KEEPS_RECORD;
}
