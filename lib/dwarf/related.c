// The other files that hold parts of the debug information: dwz's shared file, .dwo files and .dwp packages.
#include "dwarf/internal.h"

static bool locate(struct source *source, const char *name, const char *code_id, pc_accept_fn *accept,
                   void *context)
{
	struct dwarf_search search = source->dwarf->search;
	pc_file_query query = {sizeof query, PC_FILE_RELATED, search.module, name, objfile_path(source->file),
	                       code_id};
	return search.host && search.host->locate(search.host, &query, accept, context);
}

static struct source *open_source(struct dwarf *dwarf, const char *path, bool is_split, pc_error *error)
{
	struct objfile *file = objfile_open_path(path, NULL, error);
	return file ? source_create(dwarf, file, is_split) : NULL;
}

// Keeps or discards a candidate.
static bool settle(struct source *candidate, bool is_right)
{
	if (is_right)
		vec_push(&candidate->dwarf->sources, candidate);
	else
		source_destroy(candidate);
	return is_right;
}

// The name and id in GNU's .gnu_debugaltlink or in DWARF 5's .debug_sup, which the supplement has too.
static const char *read_supplement_link(struct source *source, const char **id)
{
	struct objfile_section section;
	bool is_gnu = objfile_section(source->file, ".gnu_debugaltlink", &section);
	if (!is_gnu && !objfile_section(source->file, ".debug_sup", &section))
		return NULL;
	struct cursor cursor = cursor_at(section.bytes, is_gnu ? 0 : 3);
	const char *name = cursor_text(&cursor);
	SCOPED(buffer) hex = {0};
	text_add_hex(&hex, cursor_span(&cursor, is_gnu ? cursor_left(&cursor) : cursor_uleb(&cursor)), false);
	*id = arena_text(&source->dwarf->arena, buffer_text(&hex));
	return cursor.failed ? NULL : name;
}

struct supplement_search {
	struct source *source;
	const char *id;
};

static bool accept_supplement(void *context, const char *path, pc_error *refusal)
{
	struct supplement_search *search = context;
	struct source *candidate = open_source(search->source->dwarf, path, false, refusal);
	if (!candidate)
		return false;
	const char *id = objfile_identity(candidate->file)->code_id,
			   *link = id ? NULL : read_supplement_link(candidate, &id);
	if (!settle(candidate, text_equal(id, search->id) && !(link && *link)))
		return fail(refusal, "it is not the dwz file with the id %s", search->id);
	candidate->has_sought_supplement = true;
	search->source->supplement = candidate;
	return true;
}

struct source *source_supplement(struct source *source)
{
	if (source->has_sought_supplement)
		return source->supplement;
	source->has_sought_supplement = true;
	struct supplement_search search = {source};
	const char *name = read_supplement_link(source, &search.id);
	if (name && !locate(source, name, search.id, accept_supplement, &search))
		dwarf_report(source->dwarf, "its dwz file %s was not found; put it in a --symbol-dir", name);
	return source->supplement;
}

// DWARF 5, section 7.3.5, and the same layout in GNU's version 2.
static bool find_contribution(struct source *package, uint64_t id, struct contribution *share)
{
	struct objfile_section section;
	objfile_section(package->file, ".debug_cu_index", &section);
	struct cursor cursor = cursor_of(section.bytes);
	cursor.big_endian = objfile_is_big_endian(package->file);
	bool is_gnu = cursor_u32(&cursor) == 2;
	uint64_t column_count = cursor_u32(&cursor), row_count = cursor_u32(&cursor),
			 slot_count = cursor_u32(&cursor);
	struct cursor ids = cursor_sub(&cursor, slot_count * 8), rows = cursor_sub(&cursor, slot_count * 4);
	struct cursor columns = cursor_sub(&cursor, column_count * 4);
	uint64_t mask = slot_count - 1, slot = id & mask, row = 0;
	for (uint64_t tries = 0; tries < slot_count && !cursor.failed; tries++) {
		cursor_seek(&ids, slot * 8);
		cursor_seek(&rows, slot * 4);
		row = cursor_u32(&rows);
		if (!row || cursor_u64(&ids) == id)
			break;
		row = 0;
		slot = (slot + ((id >> 32 & mask) | 1)) & mask;
	}
	if (!row || row > row_count)
		return false;
	cursor_skip(&cursor, (row - 1) * column_count * 4);
	*share = (struct contribution){0};
	while (cursor_left(&columns)) {
		uint32_t column = cursor_u32(&columns), offset = cursor_u32(&cursor);
		if (column == DW_SECT_INFO)
			share->info = offset;
		else if (column == DW_SECT_ABBREV)
			share->abbrev = offset;
		else if (column == DW_SECT_STR_OFFSETS)
			share->str_offsets = offset;
		else if (column == DW_SECT_RNGLISTS && !is_gnu)
			share->rnglists = offset;
	}
	return !cursor.failed;
}

static bool join(struct unit *skeleton, struct unit *split)
{
	if (!split || split->dwo_id != skeleton->dwo_id || split->skeleton != split)
		return false;
	skeleton->split = split;
	split->skeleton = skeleton;
	return true;
}

static bool join_from_package(struct unit *skeleton, struct source *package)
{
	struct contribution share;
	return package && find_contribution(package, skeleton->dwo_id, &share) &&
	       join(skeleton, source_unit(package, share.info, &share));
}

// A package has no id of its own, but each of its units is matched by one.
static bool accept_package(void *context, const char *path, pc_error *refusal)
{
	struct dwarf *dwarf = context;
	struct source *candidate = open_source(dwarf, path, true, refusal);
	if (!candidate)
		return false;
	bool has_a_unit = false;
	uint64_t offset;
	for (size_t i = 0; !has_a_unit && source_unit_offset(dwarf->main, i, &offset); i++) {
		const struct unit *unit = source_unit(dwarf->main, offset, NULL);
		struct contribution share;
		has_a_unit = unit && unit->dwo_name.form && find_contribution(candidate, unit->dwo_id, &share);
	}
	if (!settle(candidate, has_a_unit))
		return fail(refusal, "it holds none of the module's units");
	dwarf->package = candidate;
	return true;
}

static void seek_package(struct dwarf *dwarf)
{
	const pc_module *module = dwarf->search.module;
	const char *paths[] = {module ? module->path : NULL, objfile_path(dwarf->main->file)};
	for (size_t i = 0; i < COUNT_OF(paths) && !dwarf->has_sought_package && !dwarf->package; i++)
		if (paths[i] && !(i && text_equal(paths[0], paths[i])))
			locate(dwarf->main, arena_format(&dwarf->arena, "%s.dwp", text_file_name(paths[i])), NULL,
			       accept_package, dwarf);
	dwarf->has_sought_package = true;
}

static bool accept_split_file(void *context, const char *path, pc_error *refusal)
{
	struct unit *skeleton = context;
	struct source *candidate = open_source(skeleton->source->dwarf, path, true, refusal);
	if (!candidate)
		return false;
	uint64_t offset;
	for (size_t i = 0; !skeleton->split && source_unit_offset(candidate, i, &offset); i++)
		join(skeleton, source_unit(candidate, offset, NULL));
	return settle(candidate, skeleton->split) ||
	       fail(refusal, "it has no unit with the id %016" PRIx64, skeleton->dwo_id);
}

struct unit *unit_with_functions(struct unit *unit)
{
	struct dwarf *dwarf = unit->source->dwarf;
	const char *name = unit->has_sought_split ? NULL : value_text(unit, unit->dwo_name);
	unit->has_sought_split = true;
	if (name) {
		seek_package(dwarf);
		if (!join_from_package(unit, dwarf->package) &&
		    !locate(unit->source, unit_path(unit, name), NULL, accept_split_file, unit))
			dwarf_report(dwarf, "no matching %s was found; put the .dwo files or a .dwp in a --symbol-dir",
			             name);
	}
	return unit->split ? unit->split : unit;
}
