#include "terminal.h"

#include "os/file.h"
#include "os/thread.h"
#include <curses.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <termios.h>
#include <unistd.h>

enum {
	STREAM_COUNT = 3,
	ESCAPE_DELAY_MS = 50
};

static const int caught_signals[] = {SIGTSTP, SIGABRT, SIGSEGV, SIGFPE, SIGILL};

struct terminal {
	FILE *keyboard, *display;
	SCREEN *screen;
	int streams[STREAM_COUNT]; // copies of the standard streams that were the terminal, else -1
	struct new_file held;
	off_t passed_size;
	struct thread passer;
	bool has_passer;
	_Atomic bool is_ending;
	struct sigaction actions[COUNT_OF(caught_signals)]; // as they were
};

// For signal handlers, which get no context.
static struct {
	int descriptor;
	struct termios modes;
	char leaving[256];
	_Atomic bool wants_pause;
} rescue;

static void on_signal(int number)
{
	if (number == SIGTSTP) {
		rescue.wants_pause = true;
		return;
	}
	tcsetattr(rescue.descriptor, TCSANOW, &rescue.modes);
	ssize_t ignored = write(rescue.descriptor, rescue.leaving, strlen(rescue.leaving));
	(void)ignored;
	signal(number, SIG_DFL);
	raise(number);
}

// Before ncurses starts, or it would answer Ctrl+Z on the main thread while another one draws.
static void catch_signals(struct terminal *terminal)
{
	for (size_t i = 0; i < COUNT_OF(caught_signals); i++) {
		sigaction(caught_signals[i], NULL, &terminal->actions[i]);
		if (terminal->actions[i].sa_handler == SIG_DFL)
			signal(caught_signals[i], on_signal);
	}
}

static void release_signals(const struct terminal *terminal)
{
	for (size_t i = 0; i < COUNT_OF(caught_signals); i++)
		sigaction(caught_signals[i], &terminal->actions[i], NULL);
}

static const char *capability(const char *name)
{
	const char *text = tigetstr((char *)name);
	return text && (intptr_t)text != -1 ? text : "";
}

static bool start_curses(struct terminal *terminal)
{
	rescue.descriptor = fileno(terminal->display);
	tcgetattr(rescue.descriptor, &rescue.modes);
	catch_signals(terminal);
	setlocale(LC_CTYPE, "");
	terminal->screen = newterm(NULL, terminal->display, terminal->keyboard);
	if (!terminal->screen || !*capability("cup")) {
		if (terminal->screen)
			endwin();
		release_signals(terminal);
		return false;
	}
	snprintf(rescue.leaving, sizeof rescue.leaving, "%s%s%s%s", capability("sgr0"), capability("cnorm"),
	         capability("rmkx"), capability("rmcup"));
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	return true;
}

// A file and not a pipe, which would hold the program up when full, and end it if it outlived profcore.
static void divert_streams(struct terminal *terminal)
{
	int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
	for (int stream = 0; stream < STREAM_COUNT; stream++) {
		terminal->streams[stream] = isatty(stream) ? fcntl(stream, F_DUPFD_CLOEXEC, STREAM_COUNT) : -1;
		if (terminal->streams[stream] >= 0)
			dup2(stream == STDIN_FILENO ? nothing : (int)terminal->held.handle, stream);
	}
	if (nothing >= 0)
		close(nothing);
}

static void pass_held_output(struct terminal *terminal)
{
	char bytes[4096];
	for (ssize_t size;
	     (size = pread((int)terminal->held.handle, bytes, sizeof bytes, terminal->passed_size)) > 0;
	     terminal->passed_size += size)
		fwrite(bytes, 1, (size_t)size, terminal->display);
	fflush(terminal->display);
}

static void keep_passing(void *context)
{
	struct terminal *terminal = context;
	for (; !terminal->is_ending; clock_sleep(50 * NS_PER_MS))
		pass_held_output(terminal);
}

static void free_terminal(struct terminal *terminal)
{
	if (terminal->screen)
		delscreen(terminal->screen);
	if (terminal->keyboard)
		fclose(terminal->keyboard);
	if (terminal->display)
		fclose(terminal->display);
	new_file_deinit(&terminal->held);
	free(terminal);
}

struct terminal *terminal_open(void)
{
	// This also fails for what is no terminal. A job in the background must leave it to the shell.
	if (tcgetpgrp(STDOUT_FILENO) != getpgrp())
		return NULL;
	struct terminal *terminal = NEW(struct terminal);
	terminal->keyboard = fopen("/dev/tty", "re");
	terminal->display = fopen("/dev/tty", "we");
	pc_error ignored;
	if (!terminal->keyboard || !terminal->display || !new_file_init_scratch(&terminal->held, &ignored) ||
	    !start_curses(terminal)) {
		free_terminal(terminal);
		return NULL;
	}
	divert_streams(terminal);
	return terminal;
}

static void pause_job(void)
{
	endwin();
	// With SIGTTOU, a job that goes on in the background stops again before it draws.
	sigset_t stops;
	sigemptyset(&stops);
	sigaddset(&stops, SIGTSTP);
	sigaddset(&stops, SIGTTOU);
	pthread_sigmask(SIG_UNBLOCK, &stops, NULL);
	signal(SIGTSTP, SIG_DFL);
	raise(SIGTSTP);
	signal(SIGTSTP, on_signal);
	rescue.wants_pause = false;
	refresh();
}

int terminal_read_key(struct terminal *terminal, int timeout_ms)
{
	if (rescue.wants_pause)
		pause_job();
	int key = getch();
	if (key != ERR)
		return key;
	struct pollfd keyboard = {fileno(terminal->keyboard), POLLIN};
	if (poll(&keyboard, 1, timeout_ms) > 0 && !(keyboard.revents & POLLHUP))
		key = getch();
	// Some systems cannot poll a terminal, and say so at once.
	if (keyboard.revents && key == ERR)
		clock_sleep((uint64_t)timeout_ms * NS_PER_MS);
	return keyboard.revents & POLLHUP ? 'q' : key;
}

void terminal_close(struct terminal *terminal)
{
	endwin();
	release_signals(terminal);
	for (int stream = 0; stream < STREAM_COUNT; stream++) {
		if (terminal->streams[stream] >= 0) {
			dup2(terminal->streams[stream], stream);
			close(terminal->streams[stream]);
		}
	}
	pass_held_output(terminal);
	pc_error ignored; // the output then comes at the end
	terminal->has_passer = thread_start(&terminal->passer, "output", keep_passing, terminal, &ignored);
}

void terminal_destroy(struct terminal *terminal)
{
	if (!terminal)
		return;
	terminal->is_ending = true;
	if (terminal->has_passer)
		thread_join(&terminal->passer);
	pass_held_output(terminal);
	free_terminal(terminal);
}
