#include "core_options.h"

enum {
	SEARCH_LIST = PC_OPTION_LIST | OPTION_ACCUMULATES
};

static const pc_option general[] = {
	{"output", "A file to write; its extension picks the format", PC_OPTION_PATH, PC_OPTION_LIST,
     .flag = "-o --output"},
	{"plugin_dir", "A folder of plugins; so are those in PROFCORE_PLUGIN_PATH", PC_OPTION_PATH, SEARCH_LIST,
     .flag = "--plugin-dir"},
	{"symbol_dir", "A folder of binaries and debug files", PC_OPTION_PATH, SEARCH_LIST,
     .flag = "--symbol-dir"},
	{"source_map", "FROM=TO: source paths that start with FROM are now under TO", PC_OPTION_TEXT, SEARCH_LIST,
     .flag = "--source-map"},
	{"value", "The weight to show first, such as samples, cpu or off_cpu", .flag = "--value"},
	{"profile_name", "The profile's title", .flag = "--profile-name"},
	{"serve", "Show the profile in the viewer; by default, when standard error is a terminal", PC_OPTION_BOOL,
     .flag = "--serve"},
	{"save_only", "Never start the viewer", PC_OPTION_BOOL, .default_value = "no", .flag = "-s --save-only"},
	{"early_symbols", "Look up symbols while the program still runs", PC_OPTION_BOOL, .default_value = "yes"},
	{"unpack_limit",
     "How large a compressed input may get once it swells more than 250 times; 16MB by default",
     PC_OPTION_SIZE, .minimum = 1 << 20, .maximum = INT64_MAX, .flag = "--unpack-limit"},
	{"quiet", "Print only errors", PC_OPTION_BOOL, .default_value = "no", .flag = "-q --quiet"},
	{"verbose", "Also print where files were looked for", PC_OPTION_BOOL, .default_value = "no",
     .flag = "-v --verbose"},
};

static const pc_option record[] = {
	{"rate", "Samples per second of each thread's CPU time", PC_OPTION_INTEGER, .default_value = "1000",
     .minimum = 1, .maximum = 100000, .flag = "-r --rate"},
	{"duration", "Stop recording after this long", PC_OPTION_DURATION, .minimum = NS_PER_MS,
     .maximum = INT64_MAX, .flag = "-d --duration"},
	{"delay", "Start recording after this long", PC_OPTION_DURATION, .flag = "--delay"},
	{"kill", "End the program when the duration does", PC_OPTION_BOOL, .default_value = "no",
     .flag = "--kill"},
	{"paused", "Start paused, until SIGUSR2 or the program resumes", PC_OPTION_BOOL, .default_value = "no",
     .flag = "--paused"},
	{"off_cpu", "Also record where threads wait", PC_OPTION_BOOL, .default_value = "no", .flag = "--off-cpu"},
	{"pid", "Attach to these running processes, by pid or by name", PC_OPTION_TEXT,
     PC_OPTION_LIST | OPTION_COMMAS, .flag = "-p --pid"},
	{"all", "Record the whole machine", PC_OPTION_BOOL, .default_value = "no", .flag = "-a --all"},
	{"backend", "Use only this backend, such as perf or ptrace", .flag = "--backend"},
	{"iteration_count", "Run the program this many times", PC_OPTION_INTEGER, .default_value = "1",
     .minimum = 1, .maximum = INT32_MAX, .flag = "--iteration-count"},
	{"ignore_exit_code", "Go on with the iterations when one fails", PC_OPTION_BOOL, .default_value = "no",
     .flag = "--ignore-exit-code"},
	{"every", "Write one profile for each such window; %n and %t in a path are its number and start",
     PC_OPTION_DURATION, .minimum = 10 * NS_PER_MS, .maximum = INT64_MAX, .flag = "--every"},
	{"keep", "Delete all but this many of each output's newest windows", PC_OPTION_INTEGER, .minimum = 1,
     .maximum = INT32_MAX, .flag = "--keep"},
	{"keep_size", "Delete each output's oldest windows beyond this total size", PC_OPTION_SIZE, .minimum = 1,
     .maximum = INT64_MAX, .flag = "--keep-size"},
};

static const pc_option filter[] = {
	{"process", "Keep processes with this pid or name; * and ? are wildcards", PC_OPTION_TEXT, PC_OPTION_LIST,
     .flag = "--process"},
	{"thread", "Keep threads with this tid or name", PC_OPTION_TEXT, PC_OPTION_LIST, .flag = "--thread"},
	{"label", "KEY=PATTERN: keep samples that have such a label, or whose process has", PC_OPTION_TEXT,
     PC_OPTION_LIST, .flag = "--label"},
	{"main_thread_only", "Keep each process's main thread", PC_OPTION_BOOL, .default_value = "no",
     .flag = "--main-thread-only"},
	{"from", "Keep samples from this time after the start", PC_OPTION_DURATION, .flag = "--from"},
	{"to", "Keep samples before this time after the start", PC_OPTION_DURATION, .minimum = 1,
     .maximum = INT64_MAX, .flag = "--to"},
	{"focus", "Keep stacks that hold this function", PC_OPTION_TEXT, PC_OPTION_LIST, .flag = "--focus"},
	{"ignore", "Drop stacks that hold this function", PC_OPTION_TEXT, PC_OPTION_LIST, .flag = "--ignore"},
	{"reuse_threads", "Merge threads, and processes, that share a name and do not overlap", PC_OPTION_BOOL,
     .default_value = "no", .flag = "--reuse-threads"},
	{"fold_recursive_prefix", "Fold a recursion at the base of a stack into one frame", PC_OPTION_BOOL,
     .default_value = "no", .flag = "--fold-recursive-prefix"},
	{"include_args", "Add the arguments, or the first N, to process names", PC_OPTION_INTEGER,
     OPTION_VALUE_OPTIONAL, .maximum = 1000, .flag = "--include-args"},
};

const struct option_table core_sections[] = {
	{"profcore", "General", general, COUNT_OF(general)},
	{"record", "Recording", record, COUNT_OF(record)},
	{"filter", "Filters, applied once for all outputs", filter, COUNT_OF(filter)},
};
