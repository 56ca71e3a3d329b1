// The subcommands that describe profcore itself, on standard output, all from the option tables.
#pragma once

#include "app.h"

// With `command`, the help of that plugin's subcommand.
void describe_usage(const struct app *app, const struct plugin *command);
void describe_plugins(const struct app *app);
bool describe_plugin(const struct app *app, const char *name, pc_error *error);
// The effective settings, as an INI that gives the same run.
void describe_config(const struct app *app);
// The reference page of every option.
void describe_markdown(const struct app *app);
// Returns the exit status.
int doctor_command(struct app *app, const char *const *binaries, size_t count, pc_error *error);

// Prints text from outside so that it stays text.
void print_safely(const char *text);
