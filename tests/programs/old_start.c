// Start-up code for arm64 as glibc 2.28 has it: no unwind table, and another function straight after its end.
__asm__(".globl _start\n.type _start, %function\n"
        "_start: mov x29, #0\n mov x30, #0\n mov x5, x0\n ldr x1, [sp]\n add x2, sp, #8\n mov x6, sp\n"
        "adr x0, main\n mov x3, #0\n mov x4, #0\n bl __libc_start_main\n bl abort\n"
        ".size _start, . - _start\n"
        "next: cbz x0, 1f\n b abort\n 1: ret\n");

int main(void)
{
	for (volatile int i = 0; i < 10000000; i++)
		;
	return 0;
}
