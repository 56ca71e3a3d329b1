// Usage: signalled same|own. Prints a line for each SIGTERM, and ends on SIGQUIT. With "own" it has a
// process group of its own.
#include <signal.h>
#include <string.h>
#include <unistd.h>

static void say(const char *line)
{
	if (write(STDOUT_FILENO, line, strlen(line)) < 0)
		_exit(1);
}

static void on_signal(int signal_number)
{
	say(signal_number == SIGTERM ? "signal\n" : "quit\n");
	if (signal_number == SIGQUIT)
		_exit(0);
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "own"))
		setpgid(0, 0);
	struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
	sigfillset(&action.sa_mask);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGQUIT, &action, NULL);
	say("ready\n");
	char byte;
	return (int)read(STDIN_FILENO, &byte, 1);
}
