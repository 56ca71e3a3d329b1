#include "runtimes.h"
#include "base/text.h"
#include "demangle/demangle.h"

#define NODE_FLAGS "--perf-basic-prof-only-functions --interpreted-frames-native-stack"
#define JAVA_FLAGS "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"

static const struct runtime runtimes[] = {
	{
		.title = "Python",
		.modules = {"python3*", "libpython3*"},
		.variable = "PYTHONPERFSUPPORT",
		.setting = "1",
		.own_switch = "-Xperf",
		.side_effect = "slows its calls and limits recursion to a few thousand levels",
		.has_reader = true,
	},
	{
		// Plain --perf-basic-prof would leave a log in each process's working folder.
		.title = "Node",
		.modules = {"node", "nodejs", "libnode.so*"},
		.variable = "NODE_OPTIONS",
		.setting = NODE_FLAGS,
		.holds_flags = true,
		.own_switch = "--perf-",
		.advice = "start it with " NODE_FLAGS,
		.has_reader = true,
	},
	{
		// 3 is the perf map alone. .NET 10 can abandon its jitdump in the middle of a record.
		.title = ".NET",
		.modules = {"libcoreclr.so"},
		.variable = "DOTNET_PerfMapEnabled",
		.setting = "3",
		.advice = "start it with DOTNET_PerfMapEnabled=3",
	},
	{
		// The JVM announces the variable on standard error, and before 17 it lacks the last flag.
		.title = "Java",
		.modules = {"libjvm.so"},
		.variable = "JAVA_TOOL_OPTIONS",
		.setting = "-XX:+IgnoreUnrecognizedVMOptions " JAVA_FLAGS " -XX:-IgnoreUnrecognizedVMOptions",
		.holds_flags = true,
		.only_program = "java",
		.own_switch = "DumpPerfMapAtExit",
		.advice = "start Java 17 or later with " JAVA_FLAGS
				  ", and if it outlives the recording, run `jcmd PID Compiler.perfmap` before that ends",
		.writes_snapshots = true,
		.has_reader = true,
	},
	{
		.title = "Erlang",
		.modules = {"beam.smp"},
		.advice = "start it with ERL_FLAGS='+JPperf true'",
	},
};

const struct runtime *runtime_of_module(const char *path)
{
	const char *name = text_file_name(path);
	for (const struct runtime *runtime = runtimes; runtime < runtimes + COUNT_OF(runtimes); runtime++)
		for (const char *const *pattern = runtime->modules; *pattern; pattern++)
			if (text_matches(name, *pattern))
				return runtime;
	return NULL;
}

unsigned runtime_bit(const struct runtime *runtime)
{
	return runtime ? 1U << (runtime - runtimes) : 0;
}

static bool switch_on(const struct runtime *runtime, const pc_recording *recording, const char *command)
{
	const char *value = recording->get_variable(recording, runtime->variable);
	if ((value && !runtime->holds_flags) ||
	    (runtime->own_switch &&
	     (strstr(command, runtime->own_switch) || (value && strstr(value, runtime->own_switch)))) ||
	    (runtime->only_program && !text_equal(text_file_name(recording->program), runtime->only_program)))
		return false;
	AUTO_FREE char *joined = value ? text_format("%s %s", runtime->setting, value) : NULL;
	recording->set_variable(recording, runtime->variable, joined ? joined : runtime->setting);
	return true;
}

unsigned runtimes_switch_on(const pc_recording *recording, bool includes_read_ones)
{
	SCOPED(buffer) command = {0}; // without spaces, so that "-X perf" and "-Xperf" read alike
	for (const char *const *word = recording->command; *word; word++)
		buffer_add_text(&command, *word);
	unsigned switched = 0;
	for (size_t i = 0; i < COUNT_OF(runtimes); i++)
		if (runtimes[i].variable && (includes_read_ones || !runtimes[i].has_reader) &&
		    switch_on(&runtimes[i], recording, buffer_text(&command)))
			switched |= runtime_bit(&runtimes[i]);
	return switched;
}

// Cuts ":NUMBER" off the end.
static bool cut_number(char *text, uint64_t *number)
{
	char *colon = strrchr(text, ':');
	if (!colon || !text_to_number(colon + 1, 10, number))
		return false;
	*colon = '\0';
	return true;
}

// Where the script's name starts in "FUNCTION SCRIPT". Either may hold spaces, as in "get size".
static char *find_script(char *text)
{
	for (char *space = text; (space = strchr(space, ' ')); space++)
		if (space[1] == '/' || text_starts_with(space + 1, "file://"))
			return space;
	return strrchr(text, ' ');
}

// "JS:*fib /app/main.js:3:13". The sign tells the tier, and the tiers of a function share one name here.
static bool parse_v8_name(const char *logged, struct arena *texts, pc_symbol *symbol)
{
	static const char *const kinds[] = {
		"JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"};
	const char *rest = NULL;
	for (size_t i = 0; !rest && i < COUNT_OF(kinds); i++)
		rest = text_after(logged, kinds[i]);
	if (!rest)
		return false;
	char *function = arena_text(texts, rest + strspn(rest, "~^+*'")), *space = find_script(function);
	uint64_t line, number;
	if (!space || !cut_number(space, &line))
		return false;
	if (cut_number(space, &number)) // then that was the column
		line = number;
	*space = '\0';
	const char *path = text_after(space + 1, "file://");
	symbol->file = path ? path : space[1] ? space + 1 : NULL;
	symbol->function_line = (uint32_t)line;
	symbol->name = function[0]
	                   ? arena_format(texts, "JS:%s", function)
	                   : arena_format(texts, "JS:(anonymous) %s:%" PRIu64, text_file_name(space + 1), line);
	return true;
}

// "py::Parser.feed:/app/parser.py"
static bool parse_python_name(const char *logged, struct arena *texts, pc_symbol *symbol)
{
	const char *function = text_after(logged, "py::"), *colon = function ? strchr(function, ':') : NULL;
	if (!colon)
		return false;
	symbol->name = arena_text_n(texts, logged, (size_t)(colon - logged));
	symbol->file = colon[1] ? arena_text(texts, colon + 1) : NULL;
	return true;
}

pc_symbol runtime_parse_name(const char *logged, struct arena *texts)
{
	pc_symbol symbol = {.linkage_name = logged};
	if (parse_v8_name(logged, texts, &symbol) || parse_python_name(logged, texts, &symbol))
		return symbol;
	SCOPED(buffer) scratch = {0};
	const char *name = demangle(logged, &scratch);
	return name == logged ? (pc_symbol){logged} : (pc_symbol){arena_text(texts, name), logged};
}
