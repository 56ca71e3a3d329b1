// What differs between CPUs: system calls and registers.
#pragma once

#include "channel/layout.h"
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>

// Returns -errno on failure. `SYSTEM_CALL(SYS_close, descriptor)`; pointers need a cast to long.
#define SYSTEM_CALL(number, ...) system_call(number, (const long[6]){__VA_ARGS__})

// A context, read as if the kernel had just set it up to run a signal's handler.
struct handler_entry {
	uint64_t handler;
	uint64_t signal;  // 0 if it cannot be one
	uint64_t context; // the address of what that signal interrupted
};

#if defined(__x86_64__)

enum {
	STACK_POINTER = 7,
	RED_ZONE_SIZE = 128
};

static inline long system_call(long number, const long arguments[6])
{
	register long r10 __asm__("r10") = arguments[3], r8 __asm__("r8") = arguments[4],
					  r9 __asm__("r9") = arguments[5];
	__asm__ volatile("syscall"
	                 : "+a"(number)
	                 : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(r10), "r"(r8), "r"(r9)
	                 : "rcx", "r11", "memory");
	return number;
}

static inline uint64_t thread_pointer(void)
{
	uint64_t pointer;
	__asm__("mov %%fs:0, %0" : "=r"(pointer));
	return pointer;
}

// Those that a walk from the calling function needs.
static inline __attribute__((always_inline)) void take_own_registers(struct stack_head *head)
{
	__asm__ volatile("mov %%rbx, 24(%1); mov %%rbp, 48(%1); mov %%rsp, 56(%1); mov %%r12, 96(%1);"
	                 "mov %%r13, 104(%1); mov %%r14, 112(%1); mov %%r15, 120(%1); lea 0(%%rip), %0"
	                 : "=a"(head->pc)
	                 : "r"(head->registers)
	                 : "memory");
	head->known = 0xf0c8;
}

static inline void take_interrupted_registers(struct stack_head *head, const ucontext_t *context)
{
	static const uint8_t order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
	                                REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
	for (unsigned i = 0; i < sizeof order; i++)
		head->registers[i] = (uint64_t)context->uc_mcontext.gregs[order[i]];
	head->pc = (uint64_t)context->uc_mcontext.gregs[REG_RIP];
	head->known = 0xffff;
}

static inline uint64_t interrupted_stack_pointer(const ucontext_t *context)
{
	return (uint64_t)context->uc_mcontext.gregs[REG_RSP];
}

static inline struct handler_entry handler_entry_of(const ucontext_t *context)
{
	const greg_t *registers = context->uc_mcontext.gregs;
	bool is_possible = registers[REG_RDX] == registers[REG_RSP] + 8;
	return (struct handler_entry){(uint64_t)registers[REG_RIP],
	                              is_possible ? (uint64_t)registers[REG_RDI] : 0,
	                              (uint64_t)registers[REG_RDX]};
}

#elif defined(__aarch64__)

enum {
	STACK_POINTER = 31,
	RED_ZONE_SIZE = 0
};

static inline long system_call(long number, const long arguments[6])
{
	register long x8 __asm__("x8") = number, x0 __asm__("x0") = arguments[0], x1 __asm__("x1") = arguments[1],
					 x2 __asm__("x2") = arguments[2], x3 __asm__("x3") = arguments[3],
					 x4 __asm__("x4") = arguments[4], x5 __asm__("x5") = arguments[5];
	__asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
	return x0;
}

static inline uint64_t thread_pointer(void)
{
	return (uint64_t)__builtin_thread_pointer();
}

static inline __attribute__((always_inline)) void take_own_registers(struct stack_head *head)
{
	__asm__ volatile("stp x19, x20, [%1, 152]; stp x21, x22, [%1, 168]; stp x23, x24, [%1, 184];"
	                 "stp x25, x26, [%1, 200]; stp x27, x28, [%1, 216]; stp x29, x30, [%1, 232];"
	                 "mov %0, sp; str %0, [%1, 248]; adr %0, ."
	                 : "=&r"(head->pc)
	                 : "r"(head->registers)
	                 : "memory");
	head->known = 0xfff80000;
}

static inline void take_interrupted_registers(struct stack_head *head, const ucontext_t *context)
{
	for (unsigned i = 0; i < STACK_POINTER; i++)
		head->registers[i] = context->uc_mcontext.regs[i];
	head->registers[STACK_POINTER] = context->uc_mcontext.sp;
	head->pc = context->uc_mcontext.pc;
	head->known = 0xffffffff;
}

static inline uint64_t interrupted_stack_pointer(const ucontext_t *context)
{
	return context->uc_mcontext.sp;
}

// The signal's frame has the details, the context, and above them a record of the frame pointer.
static inline struct handler_entry handler_entry_of(const ucontext_t *context)
{
	const mcontext_t *machine = &context->uc_mcontext;
	uint64_t earlier = machine->sp + sizeof(siginfo_t);
	bool is_possible = machine->regs[29] - (earlier + sizeof *context) < 32 << 10;
	return (struct handler_entry){machine->pc, is_possible ? machine->regs[0] : 0, earlier};
}

#endif

static inline void *pointer_to(uint64_t abs_addr)
{
	return (void *)(uintptr_t)abs_addr; // NOLINT(performance-no-int-to-ptr)
}

// The C library's may be a sanitizer's, which would object to the reading of whole stacks.
static inline void copy_memory(void *to, const void *from, unsigned long size)
{
#if defined(__x86_64__)
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
#else
	typedef uint64_t __attribute__((aligned(1), may_alias)) word;
	unsigned long done = 0;
	for (; done + sizeof(word) <= size; done += sizeof(word))
		*(volatile word *)((char *)to + done) = *(const word *)((const char *)from + done);
	for (; done < size; done++)
		((volatile char *)to)[done] = ((const char *)from)[done];
#endif
}
