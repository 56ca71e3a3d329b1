// Allocates with each kind of operator. As a library, a C program loads it and calls run().
#include "burn.h"
#include <cstdint>
#include <new>

struct alignas(128) Aligned {
	char bytes[1280];
};
struct Plain {
	char bytes[1001];
};
static void *volatile kept;

extern "C" {
NOINLINE void by_new()
{
	kept = new Plain;
}
NOINLINE void by_array_new()
{
	kept = new char[1002];
}
NOINLINE void by_nothrow_new()
{
	kept = new (std::nothrow) char[1003];
}
NOINLINE void by_aligned_new()
{
	kept = new Aligned;
}

NOINLINE void deleted()
{
	kept = new Plain, delete static_cast<Plain *>(kept);
	kept = new char[99], delete[] static_cast<char *>(kept);
	kept = new Aligned, delete static_cast<Aligned *>(kept);
}

int run()
{
	volatile std::size_t huge = SIZE_MAX / 4;
	try {
		kept = new char[huge];
		return 1;
	} catch (const std::bad_alloc &) {
	}
	if ((kept = new (std::nothrow) char[huge]))
		return 2;
	by_new(), by_array_new(), by_nothrow_new(), deleted(), by_aligned_new();
	return reinterpret_cast<std::uintptr_t>(kept) % 128;
}
}

int main()
{
	return run() != 0;
}
