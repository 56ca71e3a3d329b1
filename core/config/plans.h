// The core's own settings, read once and checked. Each layer gets only the plan that it acts on.
#pragma once

#include "catalog/log.h"
#include "settings.h"

struct record_plan {
	uint64_t rate_hz, duration_ns, delay_ns, every_ns;
	int64_t iteration_count;
	bool kills, starts_paused, has_off_cpu, ignores_exit_code;
	const char *backend;
	texts processes; // pids and names
	// Where -p and -a came from, or ORIGIN_DEFAULT for one that is not set.
	enum origin processes_origin, all_origin;
};

struct symbol_plan {
	texts source_map; // each is FROM=TO
	bool looks_up_early;
};

struct profile_plan {
	const char *title, *value;
	texts processes, threads, labels, focus, ignore;
	uint64_t from_ns, to_ns;
	int64_t argument_count;
	bool main_thread_only, reuses_threads, folds_recursion;
};

enum serving {
	SERVING_NEVER,
	SERVING_IF_WRITTEN,
	SERVING_ALWAYS
};

struct output_plan {
	texts paths;
	enum origin paths_origin;
	enum serving serving;
	uint64_t most_files, most_bytes; // of a continuous recording; 0 for no limit
	bool needs_times;                // for --from and --to
};

// Borrows its texts from the settings.
struct plans {
	struct record_plan record;
	struct symbol_plan symbols;
	struct profile_plan profile;
	struct output_plan outputs;
};

// Also tells the log how much to say.
bool plans_init(struct plans *plans, const struct settings *settings, struct log *log, pc_error *error);
// Warns of each of these keys of [record], or of any for NULL, that a flag has set in vain.
void plans_warn_of_unused(const struct settings *settings, struct log *log, const char *keys,
                          const char *circumstance);
