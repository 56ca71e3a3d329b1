// Assembly without tables, as in BLAS and codecs, and generated code without frame records. For x86-64.
#include "burn.h"
#include <string.h>
#include <sys/mman.h>

// Keeps the old stack pointer in rbx, over 200,000 instructions.
void long_kernel(void);
__asm__("long_kernel: sub $96, %rsp; mov %rbx, (%rsp); mov %rsp, %rbx; sub $4096, %rsp; and $-4096, %rsp\n"
        ".rept 20000\n"
        "  .rept 8; imul %rax, %rax; .endr; test %rsp, %rsp; jz 1f\n"
        ".endr\n"
        "1: mov %rbx, %rsp; mov (%rsp), %rbx; add $96, %rsp; ret\n");

// Calls a helper with no frame of its own, and then with the old stack pointer in a scratch register.
void frameless(void);
__asm__("frameless: call 1f; call 1f; mov %rsp, %rcx; and $-32, %rsp; sub $64, %rsp; call 1f; mov %rcx, "
        "%rsp; ret\n"
        "1: mov $20000, %edx; 2: imul %rax, %rax; dec %edx; jnz 2b; ret\n");

#define REPEAT(name, function) \
	NOINLINE void name(void) \
	{ \
		for (double end = thread_cpu_ms() + 150; thread_cpu_ms() < end;) \
			function(); \
	}
REPEAT(run_long_kernel, long_kernel)
REPEAT(run_frameless, frameless)

NOINLINE void under_generated(void)
{
	burn(100);
	__asm__ volatile("");
}

// The first function has a record, and calls the second, which has none and calls its argument.
NOINLINE void run_generated(void)
{
	static const char code[] = "\x55\x48\x89\xe5\xe8\x02\0\0\0\x5d\xc3"
							   "\x50\xff\xd7\x58\xc3";
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(page, code, sizeof code);
	((void (*)(void (*)(void)))page)(under_generated);
	__asm__ volatile("");
}

int main(void)
{
	run_long_kernel();
	run_frameless();
	run_generated();
	return 0;
}
