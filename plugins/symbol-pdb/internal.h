// The layouts are those of cvinfo.h in Microsoft's microsoft-pdb, and of LLVM's "The PDB File Format".
//
// An `rva` here is an address as the linker laid the program out. That is the rel_addr, unless a later tool
// moved the code and left an OMAP table to translate.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "msf.h"
#include "pdb.h"

// Leads each struct that `find_extent` searches.
struct extent {
	uint32_t rva, size;
};

struct contribution {
	struct extent extent;
	uint32_t compiland;
};

struct public_symbol {
	struct extent extent;
	const char *name;
};

// The TPI or the IPI stream.
struct type_table {
	bool is_indexed;
	uint32_t first_index;
	struct span records;
	VEC(uint32_t) offsets;
};

struct compiland_entry {
	uint16_t stream;
	uint32_t symbols_size, old_lines_size, lines_size;
	struct compiland *loaded;
};

struct pdb {
	struct msf msf;
	char *debug_id;
	uint16_t machine, records_stream;
	uint32_t names_stream;
	struct span section_headers, omap;
	VEC(struct compiland_entry) compilands;
	VEC(struct contribution) contributions;
	bool has_read_publics;
	VEC(struct public_symbol) publics;
	struct type_table types, ids;
	struct map inlinee_names;
	struct arena texts;
	struct buffer scratch;
	VEC(pc_symbol) answer; // outermost first while it is being made
};

// Symbols and types alike are a length, a kind and a body.
struct record {
	uint16_t kind;
	struct cursor body;
};

static inline bool read_record(struct cursor *records, struct record *record)
{
	record->body = cursor_sub(records, cursor_u16(records));
	record->kind = cursor_u16(&record->body);
	return !record->body.failed;
}

// The last of the sorted items that starts at or before `rva`, or NULL.
const void *find_extent(const void *items, size_t count, size_t item_size, uint32_t rva);
#define FIND_EXTENT(vec, rva) \
	((const VEC_ITEM(vec) *)find_extent((vec)->items, (vec)->count, sizeof(VEC_ITEM(vec)), rva))

static inline bool extent_holds(struct extent extent, uint32_t rva)
{
	return rva - extent.rva < extent.size;
}

// 0 for a section that does not exist, as with code that the linker dropped.
uint32_t pdb_rva(const struct pdb *pdb, uint16_t section, uint32_t offset);
const char *pdb_string(struct pdb *pdb, uint32_t offset);

struct compiland *compiland_read(struct pdb *pdb, const struct compiland_entry *entry);
void compiland_destroy(struct compiland *compiland);
// Adds to pdb->answer if a procedure holds `rva`. Gives the last one that starts at or before it either way.
struct extent compiland_find(struct pdb *pdb, const struct compiland *compiland, uint32_t rva);

// The qualified name of an inlined function.
const char *inlinee_name(struct pdb *pdb, uint32_t id);

// A place in the source, where `file` is an offset among the compiland's file checksums.
struct source_position {
	uint32_t file, line;
};

// Runs an inline site's annotations from the start of the inlined function. True, with `position` moved, if
// they cover `offset` in that piece of the procedure: 0 for its main part, then each separated one.
bool inline_site_covers(struct cursor annotations, uint32_t piece, uint32_t offset,
                        struct source_position *position);
