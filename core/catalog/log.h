// Messages on standard error, from any thread. Whatever they quote is made safe for a terminal.
#pragma once

#include "base/common.h"
#include "os/thread.h"
#include <profcore/host.h>

struct log {
	struct mutex mutex;
	uint32_t most_detailed; // a pc_log_level
	unsigned terminal_width;
	bool progress_shown;
	_Atomic bool has_failed;     // something was reported, and the run went on without it
	_Atomic bool progress_muted; // while a launched program has the terminal
};

void log_init(struct log *log);
void log_deinit(struct log *log);
PRINTF_LIKE(3, 4) void log_line(struct log *log, uint32_t level, const char *format, ...);
PRINTF_LIKE(3, 0) void log_vline(struct log *log, uint32_t level, const char *format, va_list arguments);
// Prints the failure, and makes the exit status 125.
void log_failure(struct log *log, const pc_error *error);
// Finished lines that the caller has made safe, at PC_LOG_INFO.
void log_block(struct log *log, const char *text);
void log_clear_progress(struct log *log);
