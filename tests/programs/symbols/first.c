// With second.c, a program that needs no C library, so that it links for any system. Between them they have
// nested inlined calls, a cold part, cloned functions, code that is dropped, and entries for dwz to share.
#include "shared.h"

volatile unsigned sink;

static __attribute__((noinline)) unsigned scaled(unsigned value, unsigned factor)
{
	for (unsigned i = 0; i < factor; i++)
		value = mix_twice(value + sink);
	return value;
}

__attribute__((noinline)) unsigned checked_sum(const struct series *series)
{
	unsigned sum = 0;
	for (unsigned i = 0; i < series->count; i++) {
		if (series->values[i] == 77) {
			complain(mix_twice(sum));
			complain(mix(i));
		}
		sum += scaled(series->values[i], 300);
	}
	return sum;
}

int main(void)
{
	struct series series;
	series.count = sink % 8;
	for (unsigned i = 0; i < series.count; i++)
		series.values[i] = mix(sink);
	return (int)(checked_sum(&series) + digest(&series));
}
