// Runs work on stacks that begin as common coroutine libraries begin theirs, on x86-64.
#include "burn.h"
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>

static jmp_buf back;

#define ENTRY(name) \
	NOINLINE void name(void) \
	{ \
		burn(60 + __LINE__ / 1000.0); \
		longjmp(back, 1); \
	}
ENTRY(like_ruby)
ENTRY(like_minicoro)
ENTRY(like_libco)
ENTRY(like_boost)
ENTRY(called_by_trampoline)

NOINLINE void must_not_return(void)
{
	abort();
}

void jump_to(void (*entry)(void), uintptr_t *sp);
void call_on(void (*entry)(void), uintptr_t *sp);
void finish(void);
__asm__("jump_to: mov %rsi, %rsp; jmp *%rdi\n"
        "finish: xor %edi, %edi; call _exit@PLT; hlt\n"
        "call_on: mov %rsi, %rsp; call *%rdi; ud2\n");

static void start(void (*entry)(void), uintptr_t return_address, void (*how)(void (*)(void), uintptr_t *))
{
	static _Alignas(16) uintptr_t stack[8192];
	uintptr_t *sp = stack + 8000 + (how == jump_to);
	*sp = return_address;
	if (!setjmp(back))
		how(entry, sp);
}

int main(void)
{
	start(like_ruby, 0, jump_to);
	start(like_minicoro, 0xdeaddeaddeaddead, jump_to);
	start(like_libco, (uintptr_t)must_not_return, jump_to);
	start(like_boost, (uintptr_t)finish, jump_to);
	start(called_by_trampoline, 0, call_on);
	return 0;
}
