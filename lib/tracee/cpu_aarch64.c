#include "tracee/cpu.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

// At a system call stop the kernel lends x7 to tell the way in (0) from the way out.
enum {
	DIRECTION_REGISTER = 7,
	NUMBER_REGISTER = 8,
	CALL_INSTRUCTION_SIZE = 4
};

const bool cpu_must_watch_calls = true;
const uint32_t cpu_arch = PC_ARCH_ARM64, cpu_stack_register = PC_ARM64_SP;

bool cpu_read(pid_t tid, struct user_regs_struct *registers)
{
	// A 32-bit thread has a shorter set.
	struct iovec vector = {registers, sizeof *registers};
	return ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &vector) == 0 && vector.iov_len == sizeof *registers;
}

void cpu_write(pid_t tid, const struct user_regs_struct *registers)
{
	ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &(struct iovec){(void *)registers, sizeof *registers});
}

void cpu_fill_walk(const struct user_regs_struct *registers, pc_walk *walk)
{
	*walk = (pc_walk){sizeof *walk, PC_ARCH_ARM64, .pc = registers->pc,
	                  .known = UINT32_MAX & ~(1U << DIRECTION_REGISTER)};
	memcpy(walk->registers, registers->regs, sizeof registers->regs);
	walk->registers[PC_ARM64_SP] = registers->sp;
}

uint64_t cpu_thread_pointer(pid_t tid, const struct user_regs_struct *registers)
{
	uint64_t pointer = 0;
	ptrace(PTRACE_GETREGSET, tid, NT_ARM_TLS, &(struct iovec){&pointer, sizeof pointer});
	return pointer;
}

bool cpu_is_entering_call(const struct user_regs_struct *registers)
{
	return registers->regs[DIRECTION_REGISTER] == 0;
}

bool cpu_get_call(const struct user_regs_struct *registers, struct call *call)
{
	*call = (struct call){registers->regs[NUMBER_REGISTER], .result = (int64_t)registers->regs[0]};
	memcpy(call->arguments, registers->regs, sizeof call->arguments);
	return true;
}

void cpu_rewind_to_call(struct user_regs_struct *registers, const struct call *call)
{
	memcpy(registers->regs, call->arguments, sizeof call->arguments);
	registers->regs[NUMBER_REGISTER] = call->number;
	registers->pc -= CALL_INSTRUCTION_SIZE;
}

void cpu_return_from_call(struct user_regs_struct *registers, const struct call *call, bool is_rewound)
{
	memcpy(registers->regs, call->arguments, sizeof call->arguments);
	registers->regs[NUMBER_REGISTER] = call->number;
	registers->regs[0] = (uint64_t)call->result;
	registers->pc += is_rewound ? CALL_INSTRUCTION_SIZE : 0;
}
