/* Usage: fixed_work [THREADS [ROUNDS]]. A fixed amount of work over many distinct stacks,
 * 25 frames deep, for measuring what profiling costs. Prints its own elapsed seconds. */
#include "burn.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static long rounds = 20000;
static unsigned branch(unsigned path, int depth);

static NOINLINE unsigned leaf(unsigned state)
{
	for (int i = 0; i < 60000; i++) {
		state = state * 1664525u + 1013904223u;
		KEEP_FRAME();
	}
	return state;
}
static NOINLINE unsigned left(unsigned path, int depth)
{
	return branch(path >> 1, depth - 1) + 1;
}
static NOINLINE unsigned right(unsigned path, int depth)
{
	return branch(path >> 1, depth - 1) ^ 5;
}
static NOINLINE unsigned branch(unsigned path, int depth)
{
	volatile char locals[256];
	locals[0] = (char)depth;
	unsigned result = depth == 0 ? leaf(path) : path & 1 ? left(path, depth) : right(path, depth);
	return result + locals[0];
}

static void *work(void *unused)
{
	volatile unsigned sum = 0;
	for (long round = 0; round < rounds; round++)
		sum += branch(round * 2654435761u >> 8, 11);
	return unused;
}

int main(int argc, char **argv)
{
	int count = argc > 1 ? atoi(argv[1]) : 1;
	if (argc > 2)
		rounds = atol(argv[2]);
	pthread_t *threads = calloc(count, sizeof *threads);
	struct timespec start, end;
	clock_gettime(CLOCK_MONOTONIC, &start);
	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("elapsed %.4f\n", end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9);
	free(threads);
	return 0;
}
