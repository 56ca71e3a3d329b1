#include "unwind/landmarks.h"

#include "base/cursor.h"

bool code_equals(const struct objfile *file, uint64_t rel_addr, const char *bytes, size_t size)
{
	struct span code = objfile_bytes_at(file, rel_addr);
	return code.size >= size && memcmp(code.data, bytes, size) == 0;
}

// The length of `call r/m`, from its ModRM byte and the one after.
static unsigned indirect_call_length(uint8_t modrm, uint8_t sib)
{
	unsigned mode = modrm >> 6, base = modrm & 7;
	if (mode == 3)
		return 2;
	unsigned length = base == 4 ? 3 : 2;
	if (mode == 0)
		return (base == 4 ? sib & 7 : base) == 5 ? length + 4 : length;
	return length + (mode == 1 ? 1 : 4);
}

static bool follows_x86_call(const struct objfile *file, uint64_t rel_addr, struct call_site *call)
{
	struct cursor code = cursor_of(objfile_bytes_at(file, rel_addr - 5));
	if (cursor_u8(&code) == 0xe8) {
		call->target = rel_addr + (uint64_t)sign_extend(cursor_u32(&code), 32);
		call->is_direct = !code.failed && objfile_bytes_at(file, call->target).size;
		if (call->is_direct)
			return true;
	}
	for (unsigned length = 2; length <= 7; length++) {
		code = cursor_of(objfile_bytes_at(file, rel_addr - length));
		uint8_t opcode = cursor_u8(&code), modrm = cursor_u8(&code);
		if (opcode == 0xff && (modrm >> 3 & 7) == 2 &&
		    indirect_call_length(modrm, cursor_u8(&code)) == length)
			return true;
	}
	return false;
}

static bool follows_arm64_call(const struct objfile *file, uint64_t rel_addr, struct call_site *call)
{
	struct cursor code = cursor_of(objfile_bytes_at(file, rel_addr - 4));
	uint32_t word = cursor_u32(&code);
	call->is_direct = word >> 26 == 0x25; // bl
	call->target = rel_addr - 4 + (uint64_t)(sign_extend(word, 26) * 4);
	return rel_addr % 4 == 0 && (call->is_direct || (word & 0xfefff000) == 0xd63f0000); // blr, blraa and kin
}

bool landmark_call(const struct objfile *file, const struct cpu *cpu, uint64_t rel_addr,
                   struct call_site *call)
{
	*call = (struct call_site){0};
	return cpu->arch == PC_ARCH_ARM64 ? follows_arm64_call(file, rel_addr, call)
	                                  : follows_x86_call(file, rel_addr, call);
}

// The stack pointer is at a ucontext (the kernel's struct rt_sigframe, less the return address).
static struct rule x86_64_signal_rule(void)
{
	// The order of struct sigcontext, in DWARF numbers. rip comes next.
	static const uint8_t order[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7};
	const int64_t first = 40;
	struct rule rule = {.flags = RULE_INTERRUPTS | RULE_NOT_CALLED,
	                    .cfa = place_value(PC_X86_64_RSP, 0),
	                    .return_address = place_at(BASE_CFA, first + 8 * (int64_t)COUNT_OF(order))};
	for (int i = 0; i < (int)COUNT_OF(order); i++)
		rule.registers[order[i]] = place_at(BASE_CFA, first + 8 * i);
	return rule;
}

// The stack pointer is at a siginfo, which a ucontext follows. It holds x0 to x30, sp and pc.
static struct rule arm64_signal_rule(void)
{
	const int64_t first = 128 + 176 + 8;
	struct rule rule = {.flags = RULE_INTERRUPTS | RULE_NOT_CALLED,
	                    .cfa = place_value(PC_ARM64_SP, 0),
	                    .return_address = place_at(BASE_CFA, first + 8 * PC_REGISTER_COUNT)};
	for (int i = 0; i < PC_REGISTER_COUNT; i++)
		rule.registers[i] = place_at(BASE_CFA, first + 8 * i);
	return rule;
}

static struct rule context_root_rule(void)
{
	return (struct rule){.flags = RULE_ROOT | RULE_NOT_CALLED};
}

#define BYTES(literal) literal, sizeof(literal) - 1

static const struct trampoline {
	uint32_t arch;
	const char *code;
	size_t size, second_instruction;
	struct rule (*rule)(void);
} trampolines[] = {
	// mov $SYS_rt_sigreturn, %rax or %eax; syscall
	{PC_ARCH_X86_64, BYTES("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"), 7, x86_64_signal_rule},
	{PC_ARCH_X86_64, BYTES("\xb8\x0f\0\0\0\x0f\x05"), 5, x86_64_signal_rule},
	// mov x8, #SYS_rt_sigreturn; svc #0
	{PC_ARCH_ARM64, BYTES("\x68\x11\x80\xd2\x01\0\0\xd4"), 4, arm64_signal_rule},
	// glibc's __start_context: mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi
	{PC_ARCH_X86_64, BYTES("\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"), 3, context_root_rule},
	{PC_ARCH_X86_64, BYTES("\xf3\x0f\x1e\xfa\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"), 4, context_root_rule},
};

bool landmark_trampoline(const struct objfile *file, const struct cpu *cpu, uint64_t rel_addr,
                         bool is_running, struct rule *rule)
{
	if (objfile_format(file) != OBJFILE_ELF)
		return false;
	for (const struct trampoline *known = trampolines; known < trampolines + COUNT_OF(trampolines); known++) {
		// A thread inside the system call has its pc at the end.
		size_t offsets[] = {0, known->second_instruction, known->size};
		for (size_t i = 0; known->arch == cpu->arch && i < (is_running ? COUNT_OF(offsets) : 1); i++) {
			if (code_equals(file, rel_addr - offsets[i], known->code, known->size)) {
				*rule = known->rule();
				return true;
			}
		}
	}
	return false;
}

bool landmark_exits_thread(const struct objfile *file, const struct cpu *cpu, uint64_t rel_addr)
{
	if (cpu->arch == PC_ARCH_ARM64)
		return CODE_IS(file, rel_addr, "\xa8\x0b\x80\xd2\x01\0\0\xd4");
	return CODE_IS(file, rel_addr, "\xb8\x3c\0\0\0\x0f\x05") || CODE_IS(file, rel_addr, "\xb0\x3c\x0f\x05");
}

bool landmark_follows_clone(const struct objfile *file, const struct cpu *cpu, uint64_t rel_addr)
{
	// The number of clone or clone3 is loaded, then comes the call, a test and two branches. musl on x86-64
	// loads the number early, and is known by the store to the new stack just before the call.
	for (uint64_t start = rel_addr - 20; start != rel_addr; start++) {
		if (cpu->arch == PC_ARCH_X86_64 && (CODE_IS(file, start, "\xb8\x38\0\0\0\x0f\x05") ||
		                                    CODE_IS(file, start, "\xb8\xb3\x01\0\0\x0f\x05") ||
		                                    CODE_IS(file, start, "\x48\x89\x0e\x0f\x05\x85\xc0")))
			return true;
		if (cpu->arch == PC_ARCH_ARM64 && (CODE_IS(file, start, "\x88\x1b\x80\xd2\x01\0\0\xd4") ||
		                                   CODE_IS(file, start, "\x68\x36\x80\xd2\x01\0\0\xd4")))
			return true;
	}
	return false;
}
