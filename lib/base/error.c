#include "base/error.h"

void error_set(pc_error *error, const char *format, ...)
{
	// Through a copy, so that the old message may be one of the arguments.
	pc_error fresh;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
	va_end(arguments);
	memcpy(error->message, fresh.message, strlen(fresh.message) + 1);
}

void error_prefix(pc_error *error, const char *format, ...)
{
	char context[sizeof error->message / 2];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(context, sizeof context, format, arguments);
	va_end(arguments);
	error_set(error, "%s: %s", context, error->message);
}
