// Takes over the terminal for ncurses, and gives it back as it was: at the end, for Ctrl+Z, and in a crash.
// Meanwhile what profcore and a launched program would print there waits in a file, and they read no keys.
#pragma once

#include "base/error.h"

struct terminal;

// On the main thread, before a program is launched. NULL when there is no terminal fit for it.
struct terminal *terminal_open(void);
// Gives a key as getch does, ERR if none came in time, and 'q' if the terminal is gone.
int terminal_read_key(struct terminal *terminal, int timeout_ms);
// Prints what was held back, and goes on passing along what a launched program prints.
void terminal_close(struct terminal *terminal);
// After terminal_close, once the program has ended. Takes NULL too.
void terminal_destroy(struct terminal *terminal);
