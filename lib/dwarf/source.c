// One file's sections, and the headers of its units.
#include "dwarf/die.h"
#include "os/thread.h"

enum {
	LARGE_SECTION_SIZE = 16 * 1024 * 1024,
	USUAL_TEXT_SIZE = 4096,
};

static const char *const section_names[SECTION_COUNT] = {
	[SECTION_INFO] = ".debug_info",         [SECTION_ABBREV] = ".debug_abbrev",
	[SECTION_STR] = ".debug_str",           [SECTION_STR_OFFSETS] = ".debug_str_offsets",
	[SECTION_RNGLISTS] = ".debug_rnglists", [SECTION_RANGES] = ".debug_ranges",
	[SECTION_ADDR] = ".debug_addr",         [SECTION_LINE] = ".debug_line",
	[SECTION_LINE_STR] = ".debug_line_str", [SECTION_ARANGES] = ".debug_aranges",
};

struct source *source_create(struct dwarf *dwarf, struct objfile *file, bool is_split)
{
	struct source *source = NEW(struct source);
	source->dwarf = dwarf;
	source->file = file;
	for (size_t id = 0; id < SECTION_COUNT; id++) {
		AUTO_FREE char *name = text_format("%s%s", section_names[id], is_split ? ".dwo" : "");
		source->sections[id] = objfile_lazy_section(file, name);
	}
	return source;
}

static void unit_destroy(struct unit *unit)
{
	range_index_deinit(&unit->functions);
	vec_deinit(&unit->scopes);
	line_table_destroy(unit->lines);
	free(unit);
}

void source_destroy(struct source *source)
{
	map_each (slot, &source->units)
		if (slot->pointer)
			unit_destroy(slot->pointer);
	map_each (slot, &source->abbrevs)
		abbrevs_destroy(slot->pointer);
	map_deinit(&source->units);
	map_deinit(&source->abbrevs);
	map_deinit(&source->names);
	vec_deinit(&source->unit_ends);
	if (source != source->dwarf->main)
		objfile_close(source->file);
	free(source);
}

static void unpack_all_but_info(void *context)
{
	struct source *source = context;
	for (size_t id = 0; id < SECTION_COUNT; id++)
		if (id != SECTION_INFO)
			lazy_section_read(source->sections[id], 0, UINT64_MAX);
}

void source_unpack_if_large(struct source *source)
{
	struct lazy_section *info = source->sections[SECTION_INFO];
	struct thread helper;
	pc_error ignored;
	if (!lazy_section_is_compressed(info) || lazy_section_size(info) < LARGE_SECTION_SIZE ||
	    !thread_start(&helper, "unpack", unpack_all_but_info, source, &ignored))
		return;
	lazy_section_read(info, 0, UINT64_MAX);
	thread_join(&helper);
}

void source_report_damage(struct source *source, enum section_id id, uint64_t offset)
{
	const char *path = objfile_path(source->file);
	dwarf_report(source->dwarf, "%s of %s is damaged at 0x%" PRIx64 "; rebuild or reinstall it",
	             section_names[id], path ? path : "the file", offset);
}

struct cursor source_cursor(const struct source *source, enum section_id id, uint64_t offset, uint64_t size)
{
	struct cursor cursor = cursor_of(lazy_section_read(source->sections[id], offset, size));
	cursor.big_endian = objfile_is_big_endian(source->file);
	return cursor;
}

struct cursor source_table(const struct source *source, enum section_id id, uint64_t offset,
                           uint8_t *offset_size)
{
	struct cursor cursor = source_cursor(source, id, offset, 12);
	uint64_t length = cursor_u32(&cursor);
	*offset_size = length == UINT32_MAX ? 8 : 4;
	if (*offset_size == 8)
		length = cursor_u64(&cursor);
	// Offsets inside a table are kept in 32 bits.
	if (cursor.failed || length > UINT32_MAX - 12)
		return (struct cursor){.failed = true};
	size_t length_size = cursor.offset;
	cursor = source_cursor(source, id, offset, length_size + length);
	struct cursor table = cursor_sub(&cursor, length_size + length);
	cursor_skip(&table, length_size);
	return table;
}

const char *source_text(struct source *source, enum section_id id, uint64_t offset)
{
	const char *text = span_text(lazy_section_read(source->sections[id], offset, USUAL_TEXT_SIZE), 0);
	if (!text)
		text = span_text(lazy_section_read(source->sections[id], offset, UINT64_MAX), 0);
	if (!text)
		source_report_damage(source, id, offset);
	return text;
}

bool source_unit_offset(struct source *source, size_t index, uint64_t *offset)
{
	while (source->unit_ends.count <= index) {
		uint64_t start = source->unit_ends.count ? *vec_last(&source->unit_ends) : 0;
		if (start >= lazy_section_size(source->sections[SECTION_INFO]))
			return false;
		uint8_t offset_size;
		struct cursor unit = source_table(source, SECTION_INFO, start, &offset_size);
		if (unit.failed) {
			source_report_damage(source, SECTION_INFO, start);
			return false;
		}
		vec_push(&source->unit_ends, start + unit.size);
	}
	*offset = index ? source->unit_ends.items[index - 1] : 0;
	return true;
}

static struct abbrevs *source_abbrevs(struct source *source, uint64_t offset, struct encoding encoding)
{
	uint64_t key =
		offset << 16 | encoding.address_size << 8 | encoding.offset_size << 1 | (encoding.version == 2);
	struct map_slot *slot = map_insert(&source->abbrevs, key);
	if (!slot->pointer)
		slot->pointer = abbrevs_create(source, offset, encoding);
	return slot->pointer;
}

static bool read_header(struct unit *unit, struct cursor *cursor, uint64_t abbrev_base)
{
	struct encoding *encoding = &unit->encoding;
	uint16_t version = cursor_u16(cursor);
	encoding->version = (uint8_t)version;
	unit->type = version >= 5 ? cursor_u8(cursor) : DW_UT_compile;
	if (version >= 5)
		encoding->address_size = cursor_u8(cursor);
	uint64_t abbrev_offset = abbrev_base + cursor_uint(cursor, encoding->offset_size);
	if (version < 5)
		encoding->address_size = cursor_u8(cursor);
	if (unit->type == DW_UT_skeleton || unit->type == DW_UT_split_compile)
		unit->dwo_id = cursor_u64(cursor);
	else if (unit->type == DW_UT_type || unit->type == DW_UT_split_type)
		cursor_skip(cursor, 8 + encoding->offset_size);
	if (cursor->failed || version < 2 || version > 5 ||
	    (encoding->address_size != 4 && encoding->address_size != 8))
		return false;
	unit->bytes = (struct span){cursor->data, cursor->size};
	unit->root = (uint32_t)cursor->offset;
	unit->abbrevs = source_abbrevs(unit->source, abbrev_offset, *encoding);
	return true;
}

static bool read_root(struct unit *unit, const struct contribution *share)
{
	struct die root;
	if (!die_read_at(unit, unit->root, &root))
		return false;
	unit->str_offsets_base = share->str_offsets + die_field(&root, FIELD_STR_OFFSETS_BASE).number;
	unit->rnglists_base = share->rnglists + die_field(&root, FIELD_RNGLISTS_BASE).number;
	if (unit->type == DW_UT_split_compile) { // its bases are implied: just after each table's header
		unit->str_offsets_base = share->str_offsets + (unit->encoding.offset_size == 8 ? 16 : 8);
		unit->rnglists_base = share->rnglists + (unit->encoding.offset_size == 8 ? 20 : 12);
	}
	unit->addr_base = die_field(&root, FIELD_ADDR_BASE).number;
	unit->ranges_base = die_field(&root, FIELD_RANGES_BASE).number;
	if (die_field(&root, FIELD_DWO_ID).form)
		unit->dwo_id = die_field(&root, FIELD_DWO_ID).number;
	value_address(unit, die_field(&root, FIELD_LOW_PC), &unit->base_address);
	unit->comp_dir = die_field(&root, FIELD_COMP_DIR);
	unit->dwo_name = die_field(&root, FIELD_DWO_NAME);
	unit->stmt_list = die_field(&root, FIELD_STMT_LIST);
	uint64_t language = die_field(&root, FIELD_LANGUAGE).number;
	unit->is_c = language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	             language == DW_LANG_C11 || language == DW_LANG_C17;
	unit->is_ada = language == DW_LANG_Ada83 || language == DW_LANG_Ada95 || language == DW_LANG_Ada2005 ||
	               language == DW_LANG_Ada2012;
	return true;
}

struct unit *source_unit(struct source *source, uint64_t offset, const struct contribution *share)
{
	const struct map_slot *known = map_find(&source->units, offset);
	if (known)
		return known->pointer;
	static const struct contribution whole = {0};
	share = share ? share : &whole;
	struct unit *unit = NEW(struct unit);
	*unit = (struct unit){source, offset, .skeleton = unit};
	struct cursor cursor = source_table(source, SECTION_INFO, offset, &unit->encoding.offset_size);
	bool is_padding = !cursor.failed && !cursor_left(&cursor);
	if (!read_header(unit, &cursor, share->abbrev) || !read_root(unit, share)) {
		if (!is_padding)
			source_report_damage(source, SECTION_INFO, offset);
		unit_destroy(unit);
		unit = NULL;
	}
	return map_insert(&source->units, offset)->pointer = unit;
}

struct unit *source_unit_holding(struct source *source, uint64_t offset)
{
	uint64_t start;
	while (!source->unit_ends.count || *vec_last(&source->unit_ends) <= offset)
		if (!source_unit_offset(source, source->unit_ends.count, &start))
			return NULL;
	size_t index = 0;
	for (size_t end = source->unit_ends.count; index < end;) {
		size_t middle = index + (end - index) / 2;
		if (source->unit_ends.items[middle] <= offset)
			index = middle + 1;
		else
			end = middle;
	}
	return source_unit_offset(source, index, &start) ? source_unit(source, start, NULL) : NULL;
}
