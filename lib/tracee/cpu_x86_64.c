#include "tracee/cpu.h"

#include <errno.h>
#include <sys/ptrace.h>

enum {
	CODE_SEGMENT_32 = 0x23,
	CALL_INSTRUCTION_SIZE = 2
};

const bool cpu_must_watch_calls = false;
const uint32_t cpu_arch = PC_ARCH_X86_64, cpu_stack_register = PC_X86_64_RSP;

bool cpu_read(pid_t tid, struct user_regs_struct *registers)
{
	return ptrace(PTRACE_GETREGS, tid, NULL, registers) == 0;
}

void cpu_write(pid_t tid, const struct user_regs_struct *registers)
{
	ptrace(PTRACE_SETREGS, tid, NULL, registers);
}

void cpu_fill_walk(const struct user_regs_struct *r, pc_walk *walk)
{
	if (r->cs == CODE_SEGMENT_32)
		*walk = (pc_walk){sizeof *walk, PC_ARCH_X86, .pc = r->rip,
		                  .registers = {r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp, r->rsi, r->rdi},
		                  .known = 0xff};
	else
		*walk = (pc_walk){sizeof *walk, PC_ARCH_X86_64, .pc = r->rip,
		                  .registers = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8,
		                                r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15},
		                  .known = 0xffff};
}

uint64_t cpu_thread_pointer(pid_t tid, const struct user_regs_struct *registers)
{
	return registers->cs == CODE_SEGMENT_32 ? registers->gs_base : registers->fs_base;
}

bool cpu_is_entering_call(const struct user_regs_struct *registers)
{
	return (int64_t)registers->rax == -ENOSYS;
}

bool cpu_get_call(const struct user_regs_struct *r, struct call *call)
{
	*call = (struct call){r->orig_rax, {r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9}, (int64_t)r->rax};
	return r->cs != CODE_SEGMENT_32 && (int64_t)r->orig_rax >= 0;
}

static void set_arguments(struct user_regs_struct *registers, const struct call *call)
{
	registers->rdi = call->arguments[0];
	registers->rsi = call->arguments[1];
	registers->rdx = call->arguments[2];
	registers->r10 = call->arguments[3];
	registers->r8 = call->arguments[4];
	registers->r9 = call->arguments[5];
}

void cpu_rewind_to_call(struct user_regs_struct *registers, const struct call *call)
{
	set_arguments(registers, call);
	registers->rax = call->number;
	registers->orig_rax = UINT64_MAX;
	registers->rip -= CALL_INSTRUCTION_SIZE;
}

void cpu_return_from_call(struct user_regs_struct *registers, const struct call *call, bool is_rewound)
{
	set_arguments(registers, call);
	registers->rax = (uint64_t)call->result;
	registers->orig_rax = UINT64_MAX;
	registers->rip += is_rewound ? CALL_INSTRUCTION_SIZE : 0;
}
