// A `dwarf` has several sources: its own file, and any dwz, .dwo or .dwp files. A source has units, and a
// unit has entries (DIEs). Every table is filled in on first use.
#pragma once

#include "base/cursor.h"
#include "base/hash.h"
#include "base/text.h"
#include "dwarf/codes.h"
#include "dwarf/dwarf.h"
#include "dwarf/range_index.h"

// Entries could share one long list of ranges over and over.
#define MAX_RANGES (1 << 23)

enum section_id {
	SECTION_INFO,
	SECTION_ABBREV,
	SECTION_STR,
	SECTION_STR_OFFSETS,
	SECTION_RNGLISTS,
	SECTION_RANGES,
	SECTION_ADDR,
	SECTION_LINE,
	SECTION_LINE_STR,
	SECTION_ARANGES,
	SECTION_COUNT,
};

struct die;

struct source {
	struct dwarf *dwarf;
	struct objfile *file;
	struct lazy_section *sections[SECTION_COUNT];
	struct map units;          // by offset; NULL for a damaged one
	struct map abbrevs;        // by offset and encoding
	struct map names;          // by the offset of a function's entry
	VEC(uint64_t) unit_ends;   // of the units from the first on, as far as they have been needed
	struct source *supplement; // what dwz moved out
	bool has_sought_supplement;
};

// The sizes that forms depend on.
struct encoding {
	uint8_t version, address_size, offset_size;
};

// As stored: what it means depends on the form, which is 0 for an attribute that is absent.
struct value {
	uint32_t form;
	union {
		uint64_t number;
		const char *text; // of DW_FORM_string
	};
};

// A namespace, type or function that encloses others.
struct scope {
	uint32_t start, end; // offsets in the unit
	uint32_t parent;     // or NO_ROW
};

struct unit {
	struct source *source;
	uint64_t offset;
	struct span bytes; // from its header on
	uint32_t root;     // the offset of its first entry in `bytes`
	struct encoding encoding;
	uint8_t type;
	struct abbrevs *abbrevs;

	uint64_t base_address, str_offsets_base, addr_base, rnglists_base, ranges_base, dwo_id;
	struct value comp_dir, dwo_name, stmt_list;
	bool is_c, is_ada;

	struct unit *skeleton; // holds the addresses and lines: the unit itself, unless it is a split one
	struct unit *split;
	bool has_sought_split, is_scanned;
	struct range_index functions; // rows are offsets in the unit
	VEC(struct scope) scopes;     // in order
	struct line_table *lines;
};

// Where a unit of a .dwp file has its share of each section.
struct contribution {
	uint64_t info, abbrev, str_offsets, rnglists;
};

struct code_range {
	uint64_t start, end;
};

struct code_ranges {
	VEC(struct code_range) list;
};

struct function_name {
	const char *linkage_name, *name;
	uint32_t line;
	bool is_ada;
};

// A function's inlined calls in preorder, after the function itself.
struct call {
	uint32_t entry;  // the offset of its entry in the unit
	uint32_t parent; // the call that this one is inside
	uint32_t next;   // the first call that is not inside this one
	uint32_t first_range, range_count;
	uint32_t file, line; // of the call
	// Spans the calls inside it too, which can lie outside its own ranges: DWARF 2 gives it only one.
	struct code_range extent;
};

struct call_tree {
	const struct unit *unit;
	VEC(struct call) calls;
	struct code_ranges ranges;
};

struct dwarf {
	struct dwarf_search search;
	struct source *main, *package;
	VEC(struct source *) sources;
	struct code_range code; // what lies outside is left over from code that the linker dropped
	struct range_index listed_units, other_units; // in .debug_aranges, and not
	VEC(uint64_t) unit_offsets;                   // their rows
	bool has_read_aranges, has_indexed_all, has_sought_package;
	struct call_tree tree; // of the last function looked up
	VEC(struct dwarf_frame) frames;
	struct arena arena;
	const char *problem;
};

// dwarf.c
PRINTF_LIKE(2, 3) void dwarf_report(struct dwarf *dwarf, const char *format, ...);

// source.c
// Takes over the file, unless it is the dwarf's own.
struct source *source_create(struct dwarf *dwarf, struct objfile *file, bool is_split);
void source_destroy(struct source *source);
// Nearly all of a large file ends up decompressed, and two threads do that sooner.
void source_unpack_if_large(struct source *source);
void source_report_damage(struct source *source, enum section_id id, uint64_t offset);
// Over `size` bytes from `offset` on, or as many as the section has.
struct cursor source_cursor(const struct source *source, enum section_id id, uint64_t offset, uint64_t size);
// The table that starts with its length at `offset`. The cursor covers all of it and stands after the length.
struct cursor source_table(const struct source *source, enum section_id id, uint64_t offset,
                           uint8_t *offset_size);
const char *source_text(struct source *source, enum section_id id, uint64_t offset);
// The offset of the unit at that place in the section. False past the last.
bool source_unit_offset(struct source *source, size_t index, uint64_t *offset);
// These give NULL for a damaged unit. `share` is for .dwp files.
struct unit *source_unit(struct source *source, uint64_t offset, const struct contribution *share);
struct unit *source_unit_holding(struct source *source, uint64_t offset);

// values.c
// NULL for anything but a text that is not empty.
const char *value_text(const struct unit *unit, struct value value);
// Moves *unit to the unit of the entry referred to, and gives the offset in that.
bool value_reference(struct unit **unit, struct value value, uint64_t *offset);
bool value_address(const struct unit *unit, struct value value, uint64_t *address);
// Appends the code that the entry covers.
void die_add_ranges(const struct unit *unit, const struct die *die, struct code_ranges *ranges);

static inline bool dwarf_is_live(const struct dwarf *dwarf, uint64_t address)
{
	return address >= dwarf->code.start && address < dwarf->code.end;
}

// functions.c
// Fills in `functions` and `scopes`.
void unit_scan(struct unit *unit);
// False if the entries are damaged, as a chain with calls missing would mislead.
bool call_tree_read(struct call_tree *tree, struct unit *unit, uint32_t entry);
void call_tree_deinit(struct call_tree *tree);

// names.c
const struct function_name *function_name_of(struct unit *unit, uint32_t entry);

// lines.c
bool unit_find_line(struct unit *unit, uint64_t address, uint32_t *file, uint32_t *line);
const char *unit_file_path(struct unit *unit, uint32_t file);
// A name that starts at the folder where the compiler ran.
const char *unit_path(const struct unit *unit, const char *name);
void line_table_destroy(struct line_table *table);

// related.c
struct source *source_supplement(struct source *source);
// The unit that has the functions: the split one if there is one and it is found, else `unit` itself.
struct unit *unit_with_functions(struct unit *unit);
