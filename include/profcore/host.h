/* The core's services. Each instance of a plugin gets a table of its own. Any thread may call. */
#ifndef PROFCORE_HOST_H
#define PROFCORE_HOST_H

#include "output.h"
#include "symbolizer.h"

enum pc_log_level {
	PC_LOG_WARNING,  /* always shown */
	PC_LOG_INFO,     /* unless -q */
	PC_LOG_DETAIL,   /* with -v */
	PC_LOG_PROGRESS, /* on a terminal, until the next message replaces it */
};

typedef void pc_bytes_fn(void *context, const void *bytes, size_t length);
typedef bool pc_write_fn(void *context, pc_writer *writer, pc_error *error);

struct pc_host {
	uint32_t size;
	uint32_t reserved;
	const char *version; /* profcore's own */

	/* `name` is one of the plugin's options, or SECTION.KEY for another's: "profcore.symbol_dir".
	 * Gives a list's entry at `index`, and NULL past the end or when unset. Lasts for the run. */
	const char *(*option_text)(const pc_host *host, const char *name, size_t index);
	/* A BOOL, INTEGER, DURATION or SIZE; 0 when unset. */
	int64_t (*option_number)(const pc_host *host, const char *name);

	/* One line to standard error, with control characters made harmless. */
	void (*log)(const pc_host *host, uint32_t level, const char *format, ...);
	/* The monotonic clock of live events: CLOCK_MONOTONIC where there is one. */
	uint64_t (*now_ns)(const pc_host *host);
	/* Whether the user has asked to cut the current step short. Slow steps should look often. */
	bool (*interrupted)(const pc_host *host);

	/* A module's pinned bytes, which last as long as the module. NULL if it has none, or if the
	 * file has been overwritten since. */
	const uint8_t *(*module_contents)(const pc_host *host, const pc_module *module, size_t *length);
	/* Asks the locators in turn, and offers `accept` each of their candidates that exists. */
	bool (*locate)(const pc_host *host, const pc_file_query *query, pc_accept_fn *accept, void *context);
	/* Asks the symbolizers about addresses in any order, and answers each in that order. The
	 * answers come from the module's own files, never from an imported profile. `answer` must not
	 * ask about the same module. */
	void (*symbolize)(const pc_host *host, const pc_module *module, const uint64_t *rel_addrs, size_t count,
	                  pc_answer_fn *answer, void *context);
	/* Copies a module's machine code, and returns how many bytes there were. */
	size_t (*read_code)(const pc_host *host, const pc_module *module, uint64_t rel_addr, void *bytes,
	                    size_t capacity);

	/* For commands, on the main thread: imports, symbolizes and filters a file. NULL on failure. */
	const pc_profile *(*load_profile)(const pc_host *host, const char *path, pc_error *error);
	/* For listeners, on a thread of their own: waits for the next `duration_ns` of a live recording
	 * and gives just those, or less if it ends first. Calls may overlap. NULL on failure. */
	const pc_profile *(*capture_profile)(const pc_host *host, uint64_t duration_ns, pc_error *error);
	void (*release_profile)(const pc_host *host, const pc_profile *profile);
	/* Encodes a profile with the output that writes `extension`, such as ".pb.gz". It leaves out the
	 * tables from frame_languages on, which a copy of a profile may lack: see pc_run_service.render. */
	bool (*render)(const pc_host *host, const pc_profile *profile, const char *extension, pc_bytes_fn *take,
	               void *context, pc_error *error);
	/* Writes a file whole or not at all, as outputs' files are. */
	bool (*write_file)(const pc_host *host, const char *path, pc_write_fn *write, void *context,
	                   pc_error *error);

	/* The table at `index` among those with this id, or NULL past the last: first the core's own
	 * service, if there is one, and then the plugins in use, in their order. Starts the plugin, and
	 * sets *self to the first argument of its functions. Both last for the run, though not into
	 * destroy. Use PC_HAS before any field that a later release added. */
	const void *(*find_interface)(const pc_host *host, const char *id, size_t index, void **self);
};

/* One of the core's services, whose functions take the host. NULL if this profcore lacks it. */
static inline const void *pc_service(const pc_host *host, const char *id)
{
	void *self;
	return PC_HAS(pc_host, host, find_interface) ? host->find_interface(host, id, 0, &self) : NULL;
}

#define PC_SYMBOL_SERVICE "profcore.symbol-service/1"

typedef struct pc_symbol_service {
	uint32_t size;
	uint32_t reserved;
	/* Asks the symbolizers where a function or variable is. */
	bool (*find_symbol)(const pc_host *host, const pc_module *module, const char *name, uint64_t *rel_addr);
	/* Whether a symbolizer has failed to read the module, and why. */
	bool (*find_problem)(const pc_host *host, const pc_module *module, pc_error *problem);
} pc_symbol_service;

#define PC_RUN_SERVICE "profcore.run-service/1"

typedef bool pc_question_fn(void *context);

typedef struct pc_run_service {
	uint32_t size;
	uint32_t reserved;
	/* As pc_host.render, with every table that the caller knows. Pass sizeof(pc_profile): a copy of a
	 * profile has the core's `size`, but only the fields that its maker was compiled with. */
	bool (*render)(const pc_host *host, const pc_profile *profile, size_t profile_size, const char *extension,
	               pc_bytes_fn *take, void *context, pc_error *error);
	/* Ends a live recording, as the end of --duration does. */
	void (*stop_recording)(const pc_host *host);
	/* The name of the plugin whose table find_interface gave, or NULL. */
	const char *(*plugin_name)(const pc_host *host, const void *table);
	/* As pc_host.capture_profile, and cut short once the optional `is_wanted` gives false. A duration of 0
	 * gives what is held now, with the other values of all that each living process has ever held. */
	const pc_profile *(*capture)(const pc_host *host, uint64_t duration_ns, pc_question_fn *is_wanted,
	                             void *context, pc_error *error);
} pc_run_service;

#endif
