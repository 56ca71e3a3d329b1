#include "doctor.h"
#include "os/file.h"
#include "resolver.h"

enum {
	PROBE_COUNT = 256,
	// Start-up code and the like come without tables in any program, so only more than this is a finding.
	TOLERATED_PERCENT = 10,
};

struct examination {
	struct resolver resolver;
	struct objfile *binary;
	pc_finding_fn *report;
	void *context;
};

PRINTF_LIKE(4, 5)
static void say(const struct examination *exam, uint32_t verdict, const char *remedy, const char *format, ...)
{
	SCOPED(buffer) finding = {0};
	va_list arguments;
	va_start(arguments, format);
	buffer_vformat(&finding, format, arguments);
	va_end(arguments);
	exam->report(exam->context, verdict, buffer_text(&finding), remedy);
}

static void examine_identity(const struct examination *exam)
{
	const pc_module *identity = objfile_identity(exam->binary);
	if (identity->code_id)
		say(exam, PC_VERDICT_GOOD, NULL, "identity: %s %s, id %s", identity->format,
		    identity->arch ? identity->arch : "for an unknown CPU", identity->code_id);
	else
		say(exam, PC_VERDICT_LIMITED,
		    objfile_format(exam->binary) == OBJFILE_ELF ? "link with -Wl,--build-id"
		                                                : "link without -no_uuid",
		    "identity: no build id, so symbol servers cannot supply its debug file");
}

static void examine_symbols(const struct examination *exam)
{
	const struct resolver *resolver = &exam->resolver;
	const struct module_files *files = &resolver->files;
	if (resolver_is_go(resolver))
		say(exam, PC_VERDICT_GOOD, NULL, "symbols: in Go's own table");
	else if (objfile_has_symbol_table(exam->binary))
		say(exam, PC_VERDICT_GOOD, NULL, "symbols: in the file");
	else if (files->debug)
		say(exam, PC_VERDICT_GOOD, NULL, "symbols: in %s", objfile_path(files->debug));
	else if (files->mini_debug || resolver->dwarf)
		say(exam, PC_VERDICT_GOOD, NULL, "symbols: in the file's %s",
		    resolver->dwarf ? "DWARF" : "MiniDebugInfo");
	else
		say(exam, resolver->symbols.symbols.count ? PC_VERDICT_LIMITED : PC_VERDICT_MISSING,
		    "link without -s and do not strip it; or install its debug package, set DEBUGINFOD_URLS, or pass "
		    "--symbol-dir",
		    "symbols: stripped, %s",
		    resolver->symbols.symbols.count ? "so only exported functions have names"
		                                    : "so no function has a name");
}

// Of the code in the symbol table, how much the lines and the unwind tables cover.
struct coverage {
	uint64_t size, with_lines, with_tables;
};

static struct coverage measure_coverage(struct examination *exam)
{
	struct resolver *resolver = &exam->resolver;
	struct coverage coverage = {0};
	size_t count = resolver->symbols.symbol_index.ranges.count;
	for (size_t i = 0; i < count; i += count / PROBE_COUNT + 1) {
		const struct range *range = &resolver->symbols.symbol_index.ranges.items[i];
		if (range->size == 1 || range->start == objfile_entry(exam->binary))
			continue;
		pc_location location;
		struct objfile_function bounds;
		coverage.size += range->size;
		if (resolver_find(resolver, range->start, &location) && location.symbol_count &&
		    location.symbols->file)
			coverage.with_lines += range->size;
		if (symbol_table_find_bounds(&resolver->symbols, range->start, &bounds))
			coverage.with_tables += range->size;
	}
	return coverage;
}

static unsigned percent_of(uint64_t part, const struct coverage *coverage)
{
	return coverage->size ? (unsigned)(100 * part / coverage->size) : 100;
}

static void examine_lines(struct examination *exam, unsigned percent)
{
	struct resolver *resolver = &exam->resolver;
	if (resolver->dwarf)
		dwarf_check(resolver->dwarf);
	if (resolver->debug_map)
		debug_map_check(resolver->debug_map);
	const char *remedy =
		"compile with -g, which does not slow the program (Cargo: debug = true in the profile)";
	const char *source = resolver_is_go(resolver) ? "Go's own table"
	                     : resolver->debug_map    ? "its object files"
	                     : resolver->files.debug  ? objfile_path(resolver->files.debug)
	                                              : "the file";
	if (resolver_problem(resolver))
		say(exam, PC_VERDICT_LIMITED, NULL, "lines and inlined functions: %s", resolver_problem(resolver));
	else if (!resolver->dwarf && !resolver->debug_map && !resolver_is_go(resolver))
		say(exam, PC_VERDICT_MISSING, remedy, "lines and inlined functions: no debug information");
	else if (percent < 100 - TOLERATED_PERCENT && !resolver_is_go(resolver))
		say(exam, PC_VERDICT_LIMITED, remedy, "lines and inlined functions: for about %u%% of the code",
		    percent);
	else
		say(exam, PC_VERDICT_GOOD, NULL, "lines and inlined functions: in %s", source);
}

static void examine_unwind_tables(const struct examination *exam, unsigned percent)
{
	static const char *const names[] = {".pdata", ".unwind_info", ".eh_frame", ".eh_frame_hdr",
	                                    ".debug_frame"};
	const char *found = NULL;
	for (size_t i = 0; i < COUNT_OF(names) && !found; i++)
		found = objfile_has_section(exam->binary, names[i]) ? names[i] : NULL;
	const char *remedy = "compile with -fasynchronous-unwind-tables, or else with -fno-omit-frame-pointer";
	if (resolver_is_go(&exam->resolver))
		say(exam, PC_VERDICT_GOOD, NULL, "unwind tables: in Go's own table");
	else if (!found)
		say(exam, PC_VERDICT_MISSING, remedy, "unwind tables: none, so stacks depend on frame pointers");
	else if (percent < 100 - TOLERATED_PERCENT && objfile_format(exam->binary) == OBJFILE_ELF)
		say(exam, PC_VERDICT_LIMITED, remedy,
		    "unwind tables: for about %u%% of the code; elsewhere stacks depend on frame pointers", percent);
	else
		say(exam, PC_VERDICT_GOOD, NULL, "unwind tables: in %s", found);
}

void doctor_examine_binary(void *self, const char *path, pc_finding_fn *report, void *context)
{
	pc_error ignored;
	struct examination exam = {.binary = objfile_open_path(path, NULL, &ignored), report, context};
	if (!exam.binary)
		return;
	AUTO_FREE char *full_path = path_resolve(path);
	pc_module module = *objfile_identity(exam.binary);
	module.path = full_path;
	module.name = text_file_name(path);
	module_files_init_with(&exam.resolver.files, self, &module, exam.binary);
	resolver_init(&exam.resolver, self);
	struct coverage coverage = measure_coverage(&exam);
	examine_identity(&exam);
	if (!module.debug_path || exam.resolver.dwarf) { // otherwise its names are in a PDB
		examine_symbols(&exam);
		examine_lines(&exam, percent_of(coverage.with_lines, &coverage));
	}
	examine_unwind_tables(&exam, percent_of(coverage.with_tables, &coverage));
	resolver_deinit(&exam.resolver);
}
