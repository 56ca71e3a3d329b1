// YJIT runs all its methods in one native frame, which on x86-64 has no frame pointer. That frame holds
// three saved registers, and at times others that are saved around a call.
#include "ruby.h"

enum {
	MAX_FRAME_WORDS = 16,
};

// Whether the address is in the interpreter, right after a call through a register or a pointer.
static bool follows_indirect_call(struct ruby *ruby, uint64_t abs_addr)
{
	const pc_mapping *mapping = ruby->process->find_mapping(ruby->process, abs_addr);
	if (!mapping || mapping->module != ruby->process->module)
		return false;
	if (map_find(&ruby->jit_callers, abs_addr))
		return true;
	uint8_t call[3];
	if (!ruby->process->read(ruby->process, abs_addr - sizeof call, call, sizeof call) ||
	    !((call[1] == 0xff && (call[2] & 0xf8) == 0xd0) || (call[0] == 0xff && (call[1] & 0xf8) == 0x50)))
		return false;
	map_insert(&ruby->jit_callers, abs_addr);
	return true;
}

uint32_t ruby_step(void *self, pc_walk *walk, uint32_t depth)
{
	struct ruby *ruby = self;
	const pc_mapping *mapping = ruby->process->find_mapping(ruby->process, walk->pc);
	if (walk->arch != PC_ARCH_X86_64 || !mapping || !mapping->module ||
	    mapping->module->kind != PC_MODULE_JIT || !(walk->known >> PC_X86_64_RSP & 1))
		return PC_STEP_NOT_MINE;
	uint64_t sp = walk->registers[PC_X86_64_RSP];
	// A return address lies 8 past a multiple of 16.
	for (uint64_t at = sp | 8; at - sp < MAX_FRAME_WORDS * 8; at += 16) {
		uint64_t return_address = sampled_word(ruby->process, at);
		if (!follows_indirect_call(ruby, return_address))
			continue;
		if (walk->registers[PC_X86_64_RBP] == at - 8)
			walk->registers[PC_X86_64_RBP] = sampled_word(ruby->process, at - 8);
		walk->pc = return_address;
		walk->registers[PC_X86_64_RSP] = at + 8;
		walk->known &= 1 << PC_X86_64_RSP | 1 << PC_X86_64_RBP;
		walk->frames[walk->frame_count - 1] = (pc_frame){PC_FRAME_RETURN, {return_address}};
		return PC_STEP_TAKEN;
	}
	return PC_STEP_NOT_MINE;
}
