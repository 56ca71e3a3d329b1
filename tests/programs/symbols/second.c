#include "shared.h"

#define FOUR_TIMES(code) code code code code

// So large that, left at address zero by a linker that drops it, it overlaps the code that stays.
void never_called(void)
{
	FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(sink = sink * 31 + 70000; sink ^= 90000;))))
}

void complain(unsigned value)
{
	sink = mix_twice(value);
}

static __attribute__((noinline)) unsigned hidden_neighbour(unsigned value)
{
	while (value % 1000)
		value = mix(value + sink);
	return value;
}

__attribute__((noinline)) unsigned digest(const struct series *series)
{
	unsigned result = 0;
	for (unsigned i = 0; i < series->count; i++)
		result ^= hidden_neighbour(mix_twice(series->values[i]));
	return result;
}
