// The subcommands that describe profcore itself, on standard output, all from the option tables.
#pragma once

#include "run/run.h"

// With `command`, the help of that plugin's subcommand.
void describe_usage(const struct run *run, const struct plugin *command);
void describe_plugins(const struct run *run);
bool describe_plugin(const struct run *run, const char *name, pc_error *error);
// The effective settings, as an INI that gives the same run.
void describe_config(const struct run *run);
// "-r, --rate N", and the option's help. The caller frees them.
char *describe_flags(const pc_option *option);
char *describe_meaning(const pc_option *option, bool with_default);
