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
	/* Encodes a profile with the output that writes `extension`, such as ".pb.gz". */
	bool (*render)(const pc_host *host, const pc_profile *profile, const char *extension, pc_bytes_fn *take,
	               void *context, pc_error *error);
	/* Writes a file whole or not at all, as outputs' files are. */
	bool (*write_file)(const pc_host *host, const char *path, pc_write_fn *write, void *context,
	                   pc_error *error);
};

#endif
