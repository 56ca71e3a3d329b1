// Usage: far_stacks switch|deepen. Stacks whose bottom is not in the first copy that a profiler would make.
#include "burn.h"
#include <string.h>

enum {
	STACK_SIZE = 1 << 16
};

// As a language's runtime does to call C. The unwind tables lead back to the caller's stack.
void call_on_stack(void (*function)(void), char *top);
__asm__(".text\n.type call_on_stack, %function\ncall_on_stack: .cfi_startproc\n"
#ifdef __aarch64__
        "stp x19, x30, [sp, -16]!; mov x19, sp\n"
        ".cfi_def_cfa x19, 16; .cfi_offset x19, -16; .cfi_offset x30, -8\n"
        "mov sp, x1; blr x0; mov sp, x19; ldp x19, x30, [sp], 16\n"
#else
        "push %rbx; mov %rsp, %rbx\n"
        ".cfi_def_cfa %rbx, 16; .cfi_offset %rbx, -16\n"
        "mov %rsi, %rsp; call *%rdi; mov %rbx, %rsp; pop %rbx\n"
#endif
        "ret; .cfi_endproc\n.size call_on_stack, . - call_on_stack");

NOINLINE void far_away(void)
{
	burn(300);
	KEEP_FRAME();
}

NOINLINE void descend(int depth)
{
	volatile char locals[8192];
	memset((char *)locals, depth, sizeof locals);
	depth ? descend(depth - 1) : far_away();
	locals[0]++;
}

int main(int argc, char **argv)
{
	static _Alignas(16) char stack[STACK_SIZE];
	if (argc > 1 && strcmp(argv[1], "switch") == 0) {
		call_on_stack(far_away, stack + STACK_SIZE);
	} else {
		burn(150);
		descend(20);
	}
	KEEP_FRAME();
	return 0;
}
