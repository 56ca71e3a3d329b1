/* Subcommands, and what plugins add to `profcore doctor`. Both run on the main thread. */
#ifndef PROFCORE_COMMAND_H
#define PROFCORE_COMMAND_H

#include "plugin.h"

#define PC_COMMAND "profcore.command/1"
#define PC_DOCTOR "profcore.doctor/1"

#define PC_EXIT_FAILURE 125

/* The plugin command-NAME is `profcore NAME`. Its summary reads "OPERANDS: what it does", and its
 * options' flags apply to that subcommand alone. */
typedef struct pc_command {
	uint32_t size;
	uint32_t reserved;
	/* Returns the exit status. With PC_EXIT_FAILURE the core prints the error. */
	int32_t (*run)(void *self, const char *const *operands, size_t count, pc_error *error);
} pc_command;

enum pc_verdict {
	PC_VERDICT_GOOD,
	PC_VERDICT_LIMITED,
	PC_VERDICT_MISSING,
};

/* `remedy` is the exact command or flag that mends it, or NULL. */
typedef void pc_finding_fn(void *context, uint32_t verdict, const char *finding, const char *remedy);

/* Either is optional. A plugin says nothing of a file that is not its kind. */
typedef struct pc_doctor {
	uint32_t size;
	uint32_t reserved;
	void (*examine_machine)(void *self, pc_finding_fn *report, void *context);
	void (*examine_binary)(void *self, const char *path, pc_finding_fn *report, void *context);
} pc_doctor;

#endif
