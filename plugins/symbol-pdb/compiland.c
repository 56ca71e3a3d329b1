// One object file's procedures, lines and inline sites.
#include "internal.h"

enum symbol_kind {
	S_THUNK32 = 0x1102,
	S_LPROC32 = 0x110f,
	S_GPROC32 = 0x1110,
	S_SEPCODE = 0x1132,
	S_LPROC32_ID = 0x1146,
	S_GPROC32_ID = 0x1147,
	S_INLINESITE = 0x114d,
	S_INLINESITE2 = 0x115d
};

enum subsection_kind {
	SUBSECTION_LINES = 0xf2,
	SUBSECTION_FILE_CHECKSUMS = 0xf4,
	SUBSECTION_INLINEE_LINES = 0xf6
};

enum {
	SIGNATURE_SIZE = 4,
	LINE_BLOCK_HEADER_SIZE = 12,
	LINE_MASK = 0xffffff,
	// These two steer a debugger's stepping, and are no place in the source.
	LINE_HIDDEN = 0xfeefee,
	LINE_STEP_INTO = 0xf00f00,
	MAX_INLINE_DEPTH = 1024
};

// Or a piece of one that the compiler moved away, as rarely run.
struct procedure {
	struct extent extent;
	const char *name;
	uint32_t body_start, body_end; // offsets of the symbols inside it
	uint32_t entry_rva, piece;
};

struct line {
	struct extent extent; // to the end of its table, though the next line ends it sooner
	struct source_position position;
	uint32_t order;
};

struct compiland {
	struct span symbols, checksums;
	VEC(struct procedure) procedures;
	VEC(struct line) lines;
	struct map inlinee_starts; // from an id to its file, above its line
};

static bool read_procedure(const struct pdb *pdb, struct record *record, struct procedure *procedure)
{
	struct cursor *body = &record->body;
	bool is_thunk = record->kind == S_THUNK32;
	cursor_skip(body, 4); // parent
	procedure->body_end = cursor_u32(body);
	cursor_skip(body, 4); // next
	if (!is_thunk) {
		procedure->extent.size = cursor_u32(body);
		cursor_skip(body, 12); // the ends of the prologue and the epilogue, and the type
	}
	uint32_t offset = cursor_u32(body);
	procedure->entry_rva = procedure->extent.rva = pdb_rva(pdb, cursor_u16(body), offset);
	if (is_thunk)
		procedure->extent.size = cursor_u16(body);
	cursor_skip(body, 1); // flags
	procedure->name = cursor_text(body);
	return procedure->name[0] && procedure->extent.rva && procedure->extent.size;
}

// Separated pieces follow their procedure.
static bool read_piece(const struct pdb *pdb, struct cursor *body, const struct procedure *before,
                       struct procedure *piece)
{
	*piece = *before;
	piece->piece++;
	cursor_skip(body, 8); // parent and end
	piece->extent.size = cursor_u32(body);
	cursor_skip(body, 4); // flags
	uint32_t offset = cursor_u32(body), entry_offset = cursor_u32(body);
	piece->extent.rva = pdb_rva(pdb, cursor_u16(body), offset);
	return pdb_rva(pdb, cursor_u16(body), entry_offset) == before->entry_rva && piece->extent.rva &&
	       piece->extent.size;
}

// Where the linker folded equal functions, the search finds the one that sorts last: the first in the file.
static int compare_procedures(const void *left, const void *right)
{
	const struct procedure *a = left, *b = right;
	return a->extent.rva != b->extent.rva ? COMPARE(a->extent.rva, b->extent.rva)
	                                      : COMPARE(b->body_start, a->body_start);
}

static void read_procedures(const struct pdb *pdb, struct compiland *compiland)
{
	struct cursor records = cursor_at(compiland->symbols, SIGNATURE_SIZE);
	for (struct record record; read_record(&records, &record);) {
		struct procedure procedure = {.body_start = (uint32_t)records.offset};
		bool is_procedure = record.kind == S_GPROC32 || record.kind == S_LPROC32 ||
		                    record.kind == S_GPROC32_ID || record.kind == S_LPROC32_ID ||
		                    record.kind == S_THUNK32;
		if (is_procedure ? read_procedure(pdb, &record, &procedure)
		                 : record.kind == S_SEPCODE && compiland->procedures.count &&
		                       read_piece(pdb, &record.body, vec_last(&compiland->procedures), &procedure))
			vec_push(&compiland->procedures, procedure);
	}
	vec_sort(&compiland->procedures, compare_procedures);
}

static void read_line_table(const struct pdb *pdb, struct compiland *compiland, struct cursor table,
                            struct map *starts)
{
	uint32_t offset = cursor_u32(&table), start = pdb_rva(pdb, cursor_u16(&table), offset);
	cursor_skip(&table, 2); // flags
	uint32_t size = cursor_u32(&table);
	// Of folded functions, the first has the name, so it has the lines too.
	if (!start || map_insert(starts, start)->number++)
		return;
	while (cursor_left(&table)) {
		uint32_t file = cursor_u32(&table), count = cursor_u32(&table);
		struct cursor block = cursor_sub(&table, (uint64_t)cursor_u32(&table) - LINE_BLOCK_HEADER_SIZE);
		for (; count; count--) {
			uint32_t code_offset = cursor_u32(&block), line = cursor_u32(&block) & LINE_MASK;
			if (block.failed)
				break;
			if (line == LINE_HIDDEN || line == LINE_STEP_INTO)
				line = 0;
			if (code_offset < size)
				vec_push(&compiland->lines, (struct line){{start + code_offset, size - code_offset},
				                                          {file, line},
				                                          (uint32_t)compiland->lines.count});
		}
	}
}

static void read_inlinee_lines(struct compiland *compiland, struct cursor table)
{
	bool lists_other_files = cursor_u32(&table);
	while (cursor_left(&table)) {
		uint64_t id = cursor_u32(&table), file = cursor_u32(&table), line = cursor_u32(&table);
		if (lists_other_files)
			cursor_skip(&table, (uint64_t)cursor_u32(&table) * 4);
		if (!table.failed)
			map_insert(&compiland->inlinee_starts, id)->number = file << 32 | line;
	}
}

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left, *b = right;
	return a->extent.rva != b->extent.rva ? COMPARE(a->extent.rva, b->extent.rva)
	                                      : COMPARE(a->order, b->order);
}

static void read_subsections(const struct pdb *pdb, struct compiland *compiland, struct cursor subsections)
{
	SCOPED(map) table_starts = {0};
	while (cursor_left(&subsections)) {
		uint32_t kind = cursor_u32(&subsections);
		struct span body = cursor_span(&subsections, cursor_u32(&subsections));
		cursor_seek(&subsections, ALIGN_UP(subsections.offset, 4));
		if (kind == SUBSECTION_LINES)
			read_line_table(pdb, compiland, cursor_of(body), &table_starts);
		else if (kind == SUBSECTION_FILE_CHECKSUMS)
			compiland->checksums = body;
		else if (kind == SUBSECTION_INLINEE_LINES)
			read_inlinee_lines(compiland, cursor_of(body));
	}
	vec_sort(&compiland->lines, compare_lines);
}

struct compiland *compiland_read(struct pdb *pdb, const struct compiland_entry *entry)
{
	struct compiland *compiland = NEW(struct compiland);
	struct cursor stream = cursor_of(msf_stream(&pdb->msf, entry->stream));
	compiland->symbols = cursor_span(&stream, entry->symbols_size);
	cursor_skip(&stream, entry->old_lines_size);
	read_procedures(pdb, compiland);
	read_subsections(pdb, compiland, cursor_sub(&stream, entry->lines_size));
	return compiland;
}

void compiland_destroy(struct compiland *compiland)
{
	vec_deinit(&compiland->procedures);
	vec_deinit(&compiland->lines);
	map_deinit(&compiland->inlinee_starts);
	free(compiland);
}

static const char *file_name(struct pdb *pdb, const struct compiland *compiland, uint32_t file)
{
	struct cursor checksum = cursor_at(compiland->checksums, file);
	uint32_t name = cursor_u32(&checksum);
	return checksum.failed ? NULL : pdb_string(pdb, name);
}

static struct source_position position_at(const struct compiland *compiland, uint32_t rva)
{
	const struct line *line = FIND_EXTENT(&compiland->lines, rva);
	return line && extent_holds(line->extent, rva) ? line->position : (struct source_position){UINT32_MAX};
}

static bool add_inline_site(struct pdb *pdb, const struct compiland *compiland, uint32_t id,
                            struct cursor annotations, const struct procedure *procedure, uint32_t rva)
{
	const struct map_slot *start = map_find(&compiland->inlinee_starts, id);
	struct source_position position = {start ? (uint32_t)(start->number >> 32) : UINT32_MAX,
	                                   start ? (uint32_t)start->number : 0};
	uint32_t function_line = position.line;
	if (!inline_site_covers(annotations, procedure->piece, rva - procedure->extent.rva, &position))
		return false;
	vec_push(&pdb->answer, (pc_symbol){inlinee_name(pdb, id), NULL, file_name(pdb, compiland, position.file),
	                                   start ? position.line : 0, function_line});
	return true;
}

// Sites nest as the calls did: step into one that covers the address, and over one that does not.
static void add_inline_sites(struct pdb *pdb, const struct compiland *compiland,
                             const struct procedure *procedure, uint32_t rva)
{
	struct cursor records = cursor_at(compiland->symbols, procedure->body_start);
	uint32_t end = procedure->body_end;
	for (struct record record;
	     records.offset < end && pdb->answer.count < MAX_INLINE_DEPTH && read_record(&records, &record);) {
		if (record.kind != S_INLINESITE && record.kind != S_INLINESITE2)
			continue;
		cursor_skip(&record.body, 4); // parent
		uint32_t site_end = cursor_u32(&record.body), id = cursor_u32(&record.body);
		if (record.kind == S_INLINESITE2)
			cursor_skip(&record.body, 4); // how often it ran in training
		if (add_inline_site(pdb, compiland, id, record.body, procedure, rva))
			end = MIN(end, site_end);
		else
			cursor_seek(&records, MAX(site_end, records.offset));
	}
}

struct extent compiland_find(struct pdb *pdb, const struct compiland *compiland, uint32_t rva)
{
	const struct procedure *procedure = FIND_EXTENT(&compiland->procedures, rva);
	if (!procedure)
		return (struct extent){0};
	if (extent_holds(procedure->extent, rva)) {
		struct source_position position = position_at(compiland, rva);
		vec_push(&pdb->answer, (pc_symbol){procedure->name, NULL, file_name(pdb, compiland, position.file),
		                                   position.line, position_at(compiland, procedure->entry_rva).line});
		add_inline_sites(pdb, compiland, procedure, rva);
	}
	return procedure->extent;
}
