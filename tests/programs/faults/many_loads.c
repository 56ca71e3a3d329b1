// Usage: many_loads COUNT LIBRARY... Loads, briefly runs and unloads the libraries in turn.
#include <dlfcn.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	for (int i = 0, count = atoi(argv[1]); i < count; i++) {
		void *library = dlopen(argv[2 + i % (argc - 2)], RTLD_NOW);
		if (!library)
			return 1;
		if (i % 1000 < 2)
			((void (*)(double))dlsym(library, "run"))(i % 2 ? 1 : 3);
		dlclose(library);
	}
	return 0;
}
