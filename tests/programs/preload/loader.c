/* Usage: loader LIBRARY. A C program that loads a library for itself alone, and calls its run(). */
#include <dlfcn.h>

int main(int argc, char **argv)
{
	if (argc != 2 || dlerror())
		return 10;
	int (*run)(void) = dlsym(dlopen(argv[1], RTLD_NOW | RTLD_LOCAL), "run");
	return run() != 0;
}
