#include "log.h"

#include "base/text.h"
#include "os/system.h"

void log_init(struct log *log)
{
	*log = (struct log){.most_detailed = PC_LOG_INFO, .terminal_width = system_terminal_width(stderr)};
	mutex_init(&log->mutex);
}

void log_deinit(struct log *log)
{
	log_clear_progress(log);
	mutex_deinit(&log->mutex);
}

static void show(struct log *log, const char *text, bool is_progress)
{
	LOCKED(&log->mutex);
	if (log->progress_shown)
		fprintf(stderr, "\r%*s\r", (int)log->terminal_width - 1, "");
	fputs(text, stderr);
	fflush(stderr);
	log->progress_shown = is_progress;
}

void log_line(struct log *log, uint32_t level, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	log_vline(log, level, format, arguments);
	va_end(arguments);
}

void log_vline(struct log *log, uint32_t level, const char *format, va_list arguments)
{
	bool is_progress = level == PC_LOG_PROGRESS;
	if (is_progress ? !log->terminal_width || log->progress_muted || log->most_detailed < PC_LOG_INFO
	                : level > log->most_detailed)
		return;
	SCOPED(buffer) message = {0};
	SCOPED(buffer) line = {0};
	buffer_vformat(&message, format, arguments);
	buffer_add_text(&line, "profcore: ");
	text_add_printable(&line, buffer_text(&message));
	if (is_progress)
		buffer_cut(&line, log->terminal_width - 1);
	else
		buffer_add_char(&line, '\n');
	show(log, buffer_text(&line), is_progress);
}

void log_failure(struct log *log, const pc_error *error)
{
	log_line(log, PC_LOG_WARNING, "%s", error->message);
	log->has_failed = true;
}

void log_block(struct log *log, const char *text)
{
	if (log->most_detailed >= PC_LOG_INFO)
		show(log, text, false);
}

void log_clear_progress(struct log *log)
{
	show(log, "", false);
}
