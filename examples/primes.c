// Something to profile: counts primes in a slow way and a fast way.
#include <stdbool.h>
#include <stdio.h>

enum {
	LIMIT = 5000000
};

static bool is_prime(unsigned number)
{
	for (unsigned divisor = 2; divisor * divisor <= number; divisor++)
		if (number % divisor == 0)
			return false;
	return true;
}

__attribute__((noinline)) static unsigned count_by_division(void)
{
	unsigned count = 0;
	for (unsigned number = 2; number < LIMIT; number++)
		count += is_prime(number);
	return count;
}

__attribute__((noinline)) static unsigned count_by_sieve(void)
{
	static bool is_composite[LIMIT];
	unsigned count = 0;
	for (unsigned number = 2; number < LIMIT; number++) {
		count += !is_composite[number];
		for (unsigned multiple = 2 * number; multiple < LIMIT; multiple += number)
			is_composite[multiple] = true;
	}
	return count;
}

int main(void)
{
	printf("%u primes by division, %u by sieve\n", count_by_division(), count_by_sieve());
	return 0;
}
