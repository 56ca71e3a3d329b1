// Usage: swaps FIRST SECOND. Swaps the two libraries at one address, and works only in the first.
// Says "ready" before and after that, and goes on at each line of input.
#include <dlfcn.h>
#include <stdio.h>

static void swap(char **libraries, int count)
{
	for (int i = 0; i < count; i++)
		dlclose(dlopen(libraries[i % 2], RTLD_NOW));
}

static void wait_for_line(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
}

int main(int argc, char **argv)
{
	swap(argv + 1, 4);
	wait_for_line();
	swap(argv + 1, 10000);
	void *first = dlopen(argv[1], RTLD_NOW);
	((void (*)(double))dlsym(first, "run"))(100);
	dlclose(first);
	dlopen(argv[2], RTLD_NOW);
	wait_for_line();
	return 0;
}
