// Usage: host ruby|perl LIBRARY ARGUMENT...
// Opens an interpreter as a server's plugin does. Perl's script must end, and define a sub `work`.
#include <dlfcn.h>
#include <string.h>

static void *library;

#define CALL(type, name, ...) ((type(*)())dlsym(library, name))(__VA_ARGS__)

__attribute__((noinline)) static void host_work(void)
{
	for (volatile int i = 0; i < 300000; i++) {
	}
}

static int run_ruby(int count, char **words)
{
	CALL(void, "ruby_init_stack", &count);
	CALL(void, "ruby_init");
	return CALL(int, "ruby_run_node", CALL(void *, "ruby_options", count, words));
}

static int run_perl(int count, char **words, char **environment)
{
	CALL(void, "Perl_sys_init3", &count, &words, &environment);
	void *perl = CALL(void *, "perl_alloc");
	CALL(void, "perl_construct", perl);
	if (CALL(int, "perl_parse", perl, NULL, count, words, NULL) || CALL(int, "perl_run", perl))
		return 1;
	for (;;) {
		CALL(void *, "Perl_eval_pv", perl, "work()", 1);
		host_work();
	}
}

int main(int count, char **words, char **environment)
{
	if (count < 4 || !(library = dlopen(words[2], RTLD_NOW | RTLD_GLOBAL)))
		return 2;
	return strcmp(words[1], "ruby") ? run_perl(count - 2, words + 2, environment)
	                                : run_ruby(count - 2, words + 2);
}
