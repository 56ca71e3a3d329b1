// The streams that describe the whole program, and the public symbols.
#include "base/text.h"
#include "demangle/demangle.h"
#include "internal.h"

#define CONTRIBUTIONS_V2 (UINT32_C(0xeffe0000) + 20140516)

enum {
	STREAM_INFO = 1,
	STREAM_DBI = 3,
	NO_STREAM = 0xffff,
	EXTRA_OMAP_TO_SOURCE = 3,
	EXTRA_SECTION_HEADERS = 5,
	EXTRA_ORIGINAL_SECTION_HEADERS = 10,
	SECTION_HEADER_SIZE = 40,
	SECTION_HOLDS_CODE = 0x20000020,
	NAMES_HEADER_SIZE = 12,
	OMAP_ENTRY_SIZE = 8,
	MACHINE_X86 = 0x14c,
	S_PUB32 = 0x110e
};

struct section {
	struct extent extent;
	bool holds_code;
};

const void *find_extent(const void *items, size_t count, size_t item_size, uint32_t rva)
{
	const void *found = NULL;
	for (size_t low = 0, high = count; low < high;) {
		size_t middle = low + (high - low) / 2;
		const struct extent *extent = (const void *)((const char *)items + middle * item_size);
		if (extent->rva <= rva) {
			found = extent;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return found;
}

// Sections count from 1.
static struct section section_at(const struct pdb *pdb, uint16_t number)
{
	struct cursor header = cursor_of(
		span_slice(pdb->section_headers, ((uint64_t)number - 1) * SECTION_HEADER_SIZE, SECTION_HEADER_SIZE));
	struct section section;
	cursor_skip(&header, 8); // name
	section.extent.size = cursor_u32(&header);
	section.extent.rva = cursor_u32(&header);
	cursor_skip(&header, 20);
	section.holds_code = cursor_u32(&header) & SECTION_HOLDS_CODE;
	return section;
}

uint32_t pdb_rva(const struct pdb *pdb, uint16_t section, uint32_t offset)
{
	uint32_t start = section_at(pdb, section).extent.rva;
	return start ? start + offset : 0;
}

const char *pdb_string(struct pdb *pdb, uint32_t offset)
{
	return span_text(msf_stream(&pdb->msf, pdb->names_stream), (uint64_t)NAMES_HEADER_SIZE + offset);
}

// A serialized hash table from names to stream numbers.
static uint32_t find_named_stream(struct cursor *info, const char *name)
{
	struct span names = cursor_span(info, cursor_u32(info));
	uint32_t count = cursor_u32(info);
	cursor_skip(info, 4);                              // capacity
	cursor_skip(info, (uint64_t)cursor_u32(info) * 4); // the slots in use
	cursor_skip(info, (uint64_t)cursor_u32(info) * 4); // the deleted ones
	for (; count && !info->failed; count--) {
		const char *key = span_text(names, cursor_u32(info));
		uint32_t stream = cursor_u32(info);
		if (text_equal(key, name))
			return stream;
	}
	return UINT32_MAX;
}

// Tools that edit a PDB raise the age here, and leave the DBI stream with the one that the program has.
static bool read_info(struct pdb *pdb, uint32_t dbi_age)
{
	struct cursor info = cursor_at(msf_stream(&pdb->msf, STREAM_INFO), 8);
	uint32_t age = cursor_u32(&info), first = cursor_u32(&info);
	uint16_t second = cursor_u16(&info), third = cursor_u16(&info);
	uint64_t rest = __builtin_bswap64(cursor_u64(&info));
	if (info.failed)
		return false;
	pdb->debug_id = text_format("%08" PRIX32 "%04X%04X%016" PRIX64 "%" PRIX32, first, second, third, rest,
	                            dbi_age ? dbi_age : age);
	pdb->names_stream = find_named_stream(&info, "/names");
	return true;
}

static struct span extra_stream(struct pdb *pdb, struct span extras, unsigned slot)
{
	struct cursor cursor = cursor_at(extras, slot * sizeof(uint16_t));
	uint16_t index = cursor_u16(&cursor);
	return cursor.failed || index == NO_STREAM ? (struct span){0} : msf_stream(&pdb->msf, index);
}

static void read_compilands(struct pdb *pdb, struct cursor list)
{
	while (cursor_left(&list)) {
		struct compiland_entry entry = {0};
		cursor_skip(&list, 34); // its first contribution, and flags
		entry.stream = cursor_u16(&list);
		entry.symbols_size = cursor_u32(&list);
		entry.old_lines_size = cursor_u32(&list);
		entry.lines_size = cursor_u32(&list);
		cursor_skip(&list, 16);
		cursor_text(&list); // its name
		cursor_text(&list); // its library's
		if (!list.failed)
			vec_push(&pdb->compilands, entry);
		cursor_seek(&list, ALIGN_UP(list.offset, 4));
	}
}

static int compare_contributions(const void *a, const void *b)
{
	return COMPARE(((const struct extent *)a)->rva, ((const struct extent *)b)->rva);
}

static void read_contributions(struct pdb *pdb, struct cursor list)
{
	size_t entry_size = cursor_u32(&list) == CONTRIBUTIONS_V2 ? 32 : 28;
	while (cursor_left(&list) >= entry_size) {
		struct cursor entry = cursor_sub(&list, entry_size);
		uint16_t section = (uint16_t)cursor_u32(&entry);
		struct contribution contribution = {.extent.rva = pdb_rva(pdb, section, cursor_u32(&entry))};
		contribution.extent.size = cursor_u32(&entry);
		cursor_skip(&entry, 4); // characteristics
		contribution.compiland = cursor_u16(&entry);
		if (contribution.extent.size && section_at(pdb, section).holds_code)
			vec_push(&pdb->contributions, contribution);
	}
	vec_sort(&pdb->contributions, compare_contributions);
}

static bool read_dbi(struct pdb *pdb)
{
	struct cursor dbi = cursor_at(msf_stream(&pdb->msf, STREAM_DBI), 8);
	uint32_t age = cursor_u32(&dbi);
	cursor_skip(&dbi, 8); // the symbols' hash tables, and versions
	pdb->records_stream = (uint16_t)cursor_u32(&dbi);
	uint64_t compilands_size = cursor_u32(&dbi), contributions_size = cursor_u32(&dbi), unused_size = 0;
	for (int part = 0; part < 3; part++) // the section map, the source files and the type servers
		unused_size += cursor_u32(&dbi);
	cursor_skip(&dbi, 4);
	uint64_t extras_size = cursor_u32(&dbi);
	unused_size += cursor_u32(&dbi); // edit and continue
	cursor_skip(&dbi, 2);            // flags
	pdb->machine = cursor_u16(&dbi);
	cursor_skip(&dbi, 4);
	struct cursor compilands = cursor_sub(&dbi, compilands_size),
				  contributions = cursor_sub(&dbi, contributions_size);
	cursor_skip(&dbi, unused_size);
	struct span extras = cursor_span(&dbi, extras_size);
	if (dbi.failed || !read_info(pdb, age))
		return false;
	pdb->omap = extra_stream(pdb, extras, EXTRA_OMAP_TO_SOURCE);
	pdb->section_headers =
		extra_stream(pdb, extras, pdb->omap.size ? EXTRA_ORIGINAL_SECTION_HEADERS : EXTRA_SECTION_HEADERS);
	read_compilands(pdb, compilands);
	read_contributions(pdb, contributions);
	return pdb->section_headers.size;
}

struct pdb *pdb_open(struct span file, pc_error *error)
{
	struct pdb *pdb = NEW(struct pdb);
	if (msf_init(&pdb->msf, file, error) &&
	    (read_dbi(pdb) || fail(error, "the PDB's description of the program is missing or damaged")))
		return pdb;
	pdb_close(pdb);
	return NULL;
}

void pdb_close(struct pdb *pdb)
{
	if (!pdb)
		return;
	vec_each (entry, &pdb->compilands)
		if (entry->loaded)
			compiland_destroy(entry->loaded);
	vec_deinit(&pdb->compilands);
	vec_deinit(&pdb->contributions);
	vec_deinit(&pdb->publics);
	vec_deinit(&pdb->types.offsets);
	vec_deinit(&pdb->ids.offsets);
	vec_deinit(&pdb->answer);
	map_deinit(&pdb->inlinee_names);
	arena_deinit(&pdb->texts);
	buffer_deinit(&pdb->scratch);
	msf_deinit(&pdb->msf);
	free(pdb->debug_id);
	free(pdb);
}

const char *pdb_debug_id(const struct pdb *pdb)
{
	return pdb->debug_id;
}

// Of those that share an address, the search finds the one that sorts last: the first by name.
static int compare_publics(const void *left, const void *right)
{
	const struct public_symbol *a = left, *b = right;
	return a->extent.rva != b->extent.rva ? COMPARE(a->extent.rva, b->extent.rva) : strcmp(b->name, a->name);
}

static void read_publics(struct pdb *pdb)
{
	pdb->has_read_publics = true;
	struct cursor records = cursor_of(msf_stream(&pdb->msf, pdb->records_stream));
	for (struct record record; read_record(&records, &record);) {
		if (record.kind != S_PUB32)
			continue;
		cursor_skip(&record.body, 4); // flags, which assemblers leave unset
		uint32_t offset = cursor_u32(&record.body);
		struct section section = section_at(pdb, cursor_u16(&record.body));
		const char *name = cursor_text(&record.body);
		if (name[0] && section.holds_code && offset < section.extent.size)
			vec_push(&pdb->publics, (struct public_symbol){
										{section.extent.rva + offset, section.extent.size - offset}, name});
	}
	vec_sort(&pdb->publics, compare_publics);
	for (size_t i = 1; i < pdb->publics.count; i++) {
		struct extent *before = &pdb->publics.items[i - 1].extent;
		before->size = MIN(before->size, pdb->publics.items[i].extent.rva - before->rva);
	}
}

// On x86, C names come as _name, _name@8 or @name@8.
static const char *readable_name(struct pdb *pdb, const char *name)
{
	if (pdb->machine != MACHINE_X86 || (name[0] != '_' && name[0] != '@') || !name[1])
		return demangle(name, &pdb->scratch);
	if (!strchr(++name, '@'))
		return demangle(name, &pdb->scratch);
	buffer_cut(&pdb->scratch, 0);
	buffer_add(&pdb->scratch, name, strcspn(name, "@"));
	return buffer_text(&pdb->scratch);
}

// A symbol names nothing beyond its own contribution, or beyond a procedure that follows it.
static struct extent find_public(struct pdb *pdb, uint32_t rva, const struct contribution *contribution,
                                 struct extent procedure_before)
{
	if (!pdb->has_read_publics)
		read_publics(pdb);
	const struct public_symbol *symbol = FIND_EXTENT(&pdb->publics, rva);
	if (!symbol || procedure_before.rva >= symbol->extent.rva)
		return (struct extent){0};
	struct extent extent = symbol->extent;
	if (contribution && !extent_holds(contribution->extent, extent.rva))
		return (struct extent){0};
	if (contribution)
		extent.size = MIN(extent.size, contribution->extent.size - (extent.rva - contribution->extent.rva));
	if (extent_holds(extent, rva)) {
		const char *name = readable_name(pdb, symbol->name);
		vec_push(&pdb->answer, (pc_symbol){name, name == symbol->name ? NULL : symbol->name});
	}
	return extent;
}

// Gives 0 for code that the linker did not make.
static uint32_t rva_of(const struct pdb *pdb, uint32_t rel_addr)
{
	uint32_t rva = pdb->omap.size ? 0 : rel_addr;
	for (size_t low = 0, high = pdb->omap.size / OMAP_ENTRY_SIZE; low < high;) {
		size_t middle = low + (high - low) / 2;
		struct cursor entry = cursor_at(pdb->omap, middle * OMAP_ENTRY_SIZE);
		uint32_t from = cursor_u32(&entry), to = cursor_u32(&entry);
		if (from <= rel_addr) {
			rva = to ? to + (rel_addr - from) : 0;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return rva;
}

static struct extent find_procedure(struct pdb *pdb, const struct contribution *contribution, uint32_t rva)
{
	if (!contribution || contribution->compiland >= pdb->compilands.count)
		return (struct extent){0};
	struct compiland_entry *entry = &pdb->compilands.items[contribution->compiland];
	if (!entry->loaded)
		entry->loaded = compiland_read(pdb, entry);
	return compiland_find(pdb, entry->loaded, rva);
}

enum pdb_finding pdb_find(struct pdb *pdb, uint64_t rel_addr, pc_location *location)
{
	uint32_t rva = rel_addr <= UINT32_MAX ? rva_of(pdb, (uint32_t)rel_addr) : 0;
	if (!rva)
		return PDB_NOTHING;
	pdb->answer.count = 0;
	const struct contribution *contribution = FIND_EXTENT(&pdb->contributions, rva);
	struct extent function = find_procedure(pdb, contribution, rva);
	enum pdb_finding finding = pdb->answer.count ? PDB_PROCEDURE : PDB_PUBLIC;
	if (finding == PDB_PUBLIC)
		function = find_public(pdb, rva, contribution, function);
	pc_symbol *symbols = pdb->answer.items;
	size_t count = pdb->answer.count;
	for (size_t i = 0; i < count / 2; i++) {
		pc_symbol outer = symbols[i];
		symbols[i] = symbols[count - 1 - i];
		symbols[count - 1 - i] = outer;
	}
	if (pdb->omap.size) // then a function is no longer in one piece
		function = (struct extent){0};
	*location =
		(pc_location){sizeof *location, .function_start = function.rva, .function_size = function.size,
	                  .symbols = symbols, .symbol_count = (uint32_t)count};
	return count ? finding : PDB_NOTHING;
}
