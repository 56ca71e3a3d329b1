#pragma once

struct series {
	unsigned count;
	unsigned values[8];
};

extern volatile unsigned sink;

__attribute__((cold, noinline)) void complain(unsigned value);
unsigned digest(const struct series *series);

static inline __attribute__((always_inline)) unsigned mix(unsigned value)
{
	sink = value;
	return (value ^ value >> 7) * 2654435761u;
}

static inline __attribute__((always_inline)) unsigned mix_twice(unsigned value)
{
	value = mix(value);
	return mix(value + 1);
}
