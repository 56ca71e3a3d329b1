// From perf's register numbers, in each CPU's asm/perf_regs.h, to DWARF's.
#include "perfrec/perfrec.h"

enum {
	ABI_32 = 1,
	NONE = 0xff,
	PC = 0xfe,
	ARM_SP = 13,
	ARM_PC = 15,
	ARM64_PC = 32,
};

static unsigned dwarf_number(uint32_t arch, unsigned perf_number)
{
	// ax bx cx dx si di bp sp ip, the flags and six segment registers, r8 to r15
	static const uint8_t x86_64[] = {0,    3,    2,    1,    4, 5, 6,  7,  PC, NONE, NONE, NONE,
	                                 NONE, NONE, NONE, NONE, 8, 9, 10, 11, 12, 13,   14,   15};
	static const uint8_t x86[] = {0, 3, 1, 2, 6, 7, 5, 4, PC};
	switch (arch) {
	case PC_ARCH_X86_64:
		return perf_number < COUNT_OF(x86_64) ? x86_64[perf_number] : NONE;
	case PC_ARCH_X86:
		return perf_number < COUNT_OF(x86) ? x86[perf_number] : NONE;
	case PC_ARCH_ARM64:
		return perf_number < ARM64_PC ? perf_number : perf_number == ARM64_PC ? PC : NONE;
	case PC_ARCH_ARM:
		return perf_number < ARM_PC ? perf_number : perf_number == ARM_PC ? PC : NONE;
	default:
		return NONE;
	}
}

uint64_t perfrec_unwind_registers(uint32_t machine)
{
	uint64_t mask = 0;
	for (unsigned number = 0; number < 64; number++)
		if (dwarf_number(machine, number) != NONE)
			mask |= UINT64_C(1) << number;
	return mask;
}

unsigned perfrec_stack_register(uint32_t arch)
{
	switch (arch) {
	case PC_ARCH_X86_64:
		return PC_X86_64_RSP;
	case PC_ARCH_X86:
		return PC_X86_ESP;
	case PC_ARCH_ARM:
		return ARM_SP;
	default:
		return PC_ARM64_SP;
	}
}

bool perfrec_start_walk(const struct perfrec_sample *sample, const struct perfrec_attr *attr,
                        uint32_t machine, pc_walk *walk)
{
	if (!sample->register_abi)
		return false;
	bool is_narrow = sample->register_abi == ABI_32, has_pc = false;
	walk->arch = machine;
	if (is_narrow && machine == PC_ARCH_X86_64)
		walk->arch = PC_ARCH_X86;
	if (is_narrow && machine == PC_ARCH_ARM64)
		walk->arch = PC_ARCH_ARM;
	walk->pid = sample->origin.pid;
	walk->known = 0;
	struct cursor values = sample->registers;
	for (uint64_t mask = attr->user_register_mask; mask; mask &= mask - 1) {
		unsigned number = dwarf_number(walk->arch, (unsigned)__builtin_ctzll(mask));
		uint64_t value = cursor_u64(&values) & (is_narrow ? UINT32_MAX : UINT64_MAX);
		if (number == PC) {
			walk->pc = value;
			has_pc = true;
		} else if (number != NONE) {
			walk->registers[number] = value;
			walk->known |= UINT64_C(1) << number;
		}
	}
	return has_pc && !values.failed && walk->known >> perfrec_stack_register(walk->arch) & 1;
}
