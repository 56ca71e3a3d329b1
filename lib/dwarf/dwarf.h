// Functions, inlined calls, files and lines from DWARF 2 to 5. Nothing is read until an address needs it,
// and then only that address's unit. Used by one thread at a time.
#pragma once

#include "objfile/objfile.h"

// How to find the .dwo, .dwp and dwz files that the debug information names.
struct dwarf_search {
	const pc_host *host; // NULL to do without them
	const pc_module *module;
};

// Texts last until dwarf_close, and any may be NULL.
struct dwarf_frame {
	const char *linkage_name;
	const char *name; // with its namespaces and classes, unless the linkage name is a mangled one
	const char *file;
	uint32_t line, function_line;
	bool is_ada;
};

// Addresses are link-time ones.
struct dwarf_place {
	// Innermost first, until the next lookup. The last has no name if only the line table knew the address.
	const struct dwarf_frame *frames;
	size_t frame_count;
	uint64_t part_start, part_size; // the run of the function's code that holds the address, or zeros
	uint64_t entry;                 // the start of its first run
};

struct dwarf;

// NULL for a file without DWARF. The file, host and module must outlive the result.
struct dwarf *dwarf_open(struct objfile *file, struct dwarf_search search);
// Takes NULL too.
void dwarf_close(struct dwarf *dwarf);

// Fastest for addresses in rising order.
bool dwarf_lookup(struct dwarf *dwarf, uint64_t address, struct dwarf_place *place);
// The first thing that was damaged or missing so far, with its remedy, or NULL.
const char *dwarf_problem(const struct dwarf *dwarf);
// Looks for every file that the units name, so that dwarf_problem tells of one that is missing.
void dwarf_check(struct dwarf *dwarf);
