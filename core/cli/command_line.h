// Turns the arguments, and the INI that they name, into settings.
#pragma once

#include "config/settings.h"

struct command_line {
	const char *subcommand;  // "record" when none was given
	struct plugin *provider; // the plugin behind the subcommand, unless it is the core's own
	VEC(const char *) operands;
	struct plugin *checked; // by `plugins --check`
	bool wants_help, wants_version, wants_markdown;
};

// Flags that come from a plugin are known once the -c or --plugin-dir that brings it has been read.
bool command_line_read(struct command_line *line, char **arguments, struct catalog *catalog,
                       struct settings *settings, pc_error *error);
void command_line_deinit(struct command_line *line);
