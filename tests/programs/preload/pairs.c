/* Usage: pairs COUNT. Frees and allocates 16 to 271 bytes, 20 frames deep, and prints the nanoseconds of
 * CPU time that a pair took in the best of ten batches. */
#include "burn.h"
#include <stdio.h>
#include <stdlib.h>

static NOINLINE double batch(long count, int depth)
{
	if (depth) {
		volatile double result = batch(count, depth - 1);
		return result;
	}
	static void *volatile blocks[64];
	double start = thread_cpu_ms();
	for (long i = 0; i < count; i++) {
		free(blocks[i % 64]);
		blocks[i % 64] = malloc(16 + (i * 37 & 255));
	}
	return (thread_cpu_ms() - start) * 1e6 / count;
}

int main(int argc, char **argv)
{
	double best = 1e9;
	for (int i = 0; argc == 2 && i < 10; i++) {
		double cost = batch(atol(argv[1]) / 10, 20);
		best = cost < best ? cost : best;
	}
	printf("pair %.2f\n", best);
	return 0;
}
