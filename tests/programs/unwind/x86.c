// A 32-bit x86 program that needs no 32-bit C library.
#define NOINLINE __attribute__((noinline))

static NOINLINE void inner(volatile int *count)
{
	while (++*count < 100000000)
		;
}

static NOINLINE int outer(int size)
{
	volatile int *count = __builtin_alloca(size);
	*count = 0;
	inner(count);
	return *count < 0;
}

// NOLINTNEXTLINE: it is the entry point
void _start(void)
{
	static volatile int size = 100;
	__asm__ volatile("int $0x80" : : "a"(1), "b"(outer(size)));
}
