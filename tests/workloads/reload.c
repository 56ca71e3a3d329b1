/* Usage: reload ALPHA.so BETA.so. Both load at the same address, in turn.
 * CPU time: work_alpha 75%, work_beta 25%. */
#include "burn.h"
#include <dlfcn.h>
#include <stdio.h>

NOINLINE int load_and_run(const char *path, double ms)
{
	void *module = dlopen(path, RTLD_NOW);
	if (!module)
		return fprintf(stderr, "%s\n", dlerror());
	((void (*)(double))dlsym(module, "run"))(ms);
	return dlclose(module);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	for (int round = 0; round < 10; round++)
		if (load_and_run(argv[1], 75) || load_and_run(argv[2], 25))
			return 1;
	return 0;
}
