// A short run through the places where unwinders go wrong, to be single-stepped. With arguments it
// instead maps the Mach-O or PE build of shapes.c, and calls it at the given offset.
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

typedef long long number;
typedef number shapes_fn(number (*callback)(number));

shapes_fn shapes;
number assembly(number (*callback)(number));

static volatile number sum;

static number callback(number n)
{
	struct timespec now;
	if (n == 0)
		clock_gettime(CLOCK_MONOTONIC, &now); // through the PLT, the lazy resolver and the vDSO
	return (n & 0xff) + 1;
}

static void handler(int signal_number)
{
	sum += callback(signal_number) + callback(0);
}

static void take_signal(int flags)
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
}

__attribute__((constructor, destructor)) static void outside_main(void)
{
	sum += callback(1);
}

int main(int argc, char **argv)
{
	if (argc == 3) {
		int file = open(argv[1], O_RDONLY);
		char *code = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
		return code == MAP_FAILED || !((shapes_fn *)(code + strtoul(argv[2], NULL, 0)))(callback);
	}
	sum += shapes(callback) + assembly(callback);
	take_signal(0);
	static char signal_stack[65536];
	sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
	take_signal(SA_ONSTACK);
	if (vfork() == 0)
		_exit(0);
	return 0;
}
