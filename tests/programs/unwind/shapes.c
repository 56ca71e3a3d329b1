// Functions with every shape of frame that compilers make. It imports nothing, so that it can be built as
// ELF, Mach-O or PE, and called from Linux in each form.
#define NOINLINE __attribute__((noinline))

typedef long long number;
typedef __attribute__((sysv_abi)) number callback_fn(number);

static NOINLINE number leaf(number n)
{
	__asm__ volatile("" : "+r"(n));
	return n * 3 + 1;
}

static NOINLINE number keeps_two(callback_fn *callback, number n)
{
	return callback(n) * leaf(n) + n;
}

static NOINLINE number keeps_all(callback_fn *callback, number n)
{
	number a = leaf(n), b = callback(a), c = callback(b), d = callback(c), e = callback(d);
	return keeps_two(callback, e) + a * b + c * d + e * n;
}

static NOINLINE number large_frame(callback_fn *callback, number n)
{
	volatile number locals[400];
	locals[n & 255] = n;
	return keeps_all(callback, n) + locals[n & 255];
}

static NOINLINE number aligned_frame(callback_fn *callback, number n)
{
	_Alignas(128) volatile number local = n;
	return large_frame(callback, n) + local;
}

static NOINLINE number growing_frame(callback_fn *callback, number n)
{
	volatile number *locals = __builtin_alloca((n & 7) * 16 + 16);
	locals[0] = n;
	return aligned_frame(callback, n) + locals[0];
}

static NOINLINE number tail_call(callback_fn *callback, number n)
{
	return growing_frame(callback, callback(n) + leaf(n));
}

static NOINLINE number tail_call_by_pointer(callback_fn *callback, number n)
{
	return callback(leaf(n) + callback(n));
}

static NOINLINE number early_exit(callback_fn *callback, number n)
{
	if (n & 1)
		return n;
	return keeps_two(callback, n) + n;
}

static NOINLINE number jump_table(callback_fn *callback, number n)
{
	number first = callback(n);
	switch (n) {
	case 0:
		return first + tail_call(callback, n);
	case 1:
		return first * early_exit(callback, n);
	case 2:
		return first - early_exit(callback, n);
	case 3:
		return first ^ tail_call_by_pointer(callback, n);
	case 4:
		return first | leaf(n);
	default:
		return first;
	}
}

__attribute__((sysv_abi)) number shapes(callback_fn *callback)
{
	number sum = 0;
	for (number n = 0; n < 6; n++)
		sum += jump_table(callback, n);
	return sum;
}
