// From an address to its unit, and from there to its frames.
#include "dwarf/die.h"

struct dwarf *dwarf_open(struct objfile *file, struct dwarf_search search)
{
	if (!objfile_has_section(file, ".debug_info"))
		return NULL;
	struct dwarf *dwarf = NEW(struct dwarf);
	dwarf->search = search;
	dwarf->main = source_create(dwarf, file, false);
	vec_push(&dwarf->sources, dwarf->main);
	objfile_code_bounds(file, &dwarf->code.start, &dwarf->code.end);
	return dwarf;
}

void dwarf_close(struct dwarf *dwarf)
{
	if (!dwarf)
		return;
	while (dwarf->sources.count)
		source_destroy(dwarf->sources.items[--dwarf->sources.count]);
	vec_deinit(&dwarf->sources);
	range_index_deinit(&dwarf->listed_units);
	range_index_deinit(&dwarf->other_units);
	vec_deinit(&dwarf->unit_offsets);
	call_tree_deinit(&dwarf->tree);
	vec_deinit(&dwarf->frames);
	arena_deinit(&dwarf->arena);
	free(dwarf);
}

void dwarf_report(struct dwarf *dwarf, const char *format, ...)
{
	if (dwarf->problem)
		return;
	SCOPED(buffer) message = {0};
	va_list arguments;
	va_start(arguments, format);
	buffer_vformat(&message, format, arguments);
	va_end(arguments);
	dwarf->problem = arena_text(&dwarf->arena, buffer_text(&message));
}

const char *dwarf_problem(const struct dwarf *dwarf)
{
	return dwarf->problem;
}

static uint32_t add_unit_row(struct dwarf *dwarf, uint64_t offset)
{
	vec_push(&dwarf->unit_offsets, offset);
	return (uint32_t)dwarf->unit_offsets.count - 1;
}

// The one index that spares us from reading, or decompressing, the units that are not hit.
static void read_aranges(struct dwarf *dwarf)
{
	dwarf->has_read_aranges = true;
	uint8_t offset_size;
	struct cursor set;
	for (uint64_t offset = 0;
	     !(set = source_table(dwarf->main, SECTION_ARANGES, offset, &offset_size)).failed;
	     offset += set.size) {
		cursor_u16(&set); // version
		uint64_t unit_offset = cursor_uint(&set, offset_size);
		size_t size = cursor_u8(&set);
		if (cursor_u8(&set) || (size != 4 && size != 8))
			continue;
		uint32_t row = add_unit_row(dwarf, unit_offset);
		for (cursor_seek(&set, ALIGN_UP(set.offset, 2 * size)); cursor_left(&set);) {
			uint64_t start = cursor_uint(&set, size), length = cursor_uint(&set, size);
			if (dwarf_is_live(dwarf, start))
				range_index_add(&dwarf->listed_units, start, start + length, row);
		}
	}
	range_index_sort(&dwarf->listed_units);
}

static void index_unit(struct dwarf *dwarf, struct unit *unit, struct code_ranges *ranges)
{
	struct die root;
	if ((unit->type != DW_UT_compile && unit->type != DW_UT_skeleton) ||
	    !die_read_at(unit, unit->root, &root))
		return;
	uint32_t row = add_unit_row(dwarf, unit->offset);
	ranges->list.count = 0;
	die_add_ranges(unit, &root, ranges);
	vec_each (range, &ranges->list)
		range_index_add(&dwarf->other_units, range->start, range->end, row);
	// Strict DWARF 2 has no way to give the ranges of a unit whose code is in pieces.
	if (unit->encoding.version == 2 && !die_field(&root, FIELD_RANGES).form &&
	    !die_field(&root, FIELD_HIGH_PC).form) {
		unit_scan(unit);
		vec_each (range, &unit->functions.ranges)
			range_index_add(&dwarf->other_units, range->start, range->start + range->size, row);
	}
}

// Clang writes no .debug_aranges, so a program may have none, or one for only some of its units.
static void index_other_units(struct dwarf *dwarf)
{
	dwarf->has_indexed_all = true;
	SCOPED(map) indexed = {0};
	vec_each (range, &dwarf->listed_units.ranges)
		map_insert(&indexed, dwarf->unit_offsets.items[range->row]);
	struct code_ranges ranges = {0};
	uint64_t offset;
	for (size_t i = 0; source_unit_offset(dwarf->main, i, &offset); i++) {
		struct unit *unit = map_find(&indexed, offset) ? NULL : source_unit(dwarf->main, offset, NULL);
		if (unit && dwarf->other_units.ranges.count < MAX_RANGES)
			index_unit(dwarf, unit, &ranges);
	}
	vec_deinit(&ranges.list);
	range_index_sort(&dwarf->other_units);
}

static bool call_holds(const struct call_tree *tree, const struct call *call, uint64_t address)
{
	for (uint32_t i = 0; i < call->range_count; i++) {
		const struct code_range *range = &tree->ranges.list.items[call->first_range + i];
		if (address >= range->start && address < range->end)
			return true;
	}
	return false;
}

static uint32_t innermost_call(const struct call_tree *tree, uint64_t address)
{
	uint32_t found = 0;
	for (uint32_t i = 1; i < tree->calls.items[found].next;) {
		const struct call *call = &tree->calls.items[i];
		bool is_near = address >= call->extent.start && address < call->extent.end;
		if (is_near && call_holds(tree, call, address))
			found = i;
		i = is_near ? i + 1 : call->next;
	}
	return found;
}

// `frame` has the address's own line. Each caller's line is that of the call.
static void add_frames(struct dwarf *dwarf, struct unit *unit, uint64_t address, struct dwarf_frame frame)
{
	const struct call_tree *tree = &dwarf->tree;
	for (uint32_t row = innermost_call(tree, address);;) {
		const struct call *call = &tree->calls.items[row];
		const struct function_name *names = function_name_of(unit, call->entry);
		frame.linkage_name = names->linkage_name;
		frame.name = names->name;
		frame.is_ada = names->is_ada;
		frame.function_line = names->line;
		vec_push(&dwarf->frames, frame);
		if (!row)
			return;
		frame = (struct dwarf_frame){.file = unit_file_path(unit->skeleton, call->file), .line = call->line};
		row = call->parent;
	}
}

static bool lookup_in_unit(struct dwarf *dwarf, struct unit *skeleton, uint64_t address,
                           struct dwarf_place *place)
{
	*place = (struct dwarf_place){0};
	dwarf->frames.count = 0;
	struct dwarf_frame frame = {0};
	uint32_t file;
	bool has_line = unit_find_line(skeleton, address, &file, &frame.line);
	frame.file = has_line ? unit_file_path(skeleton, file) : NULL;

	struct unit *unit = unit_with_functions(skeleton);
	unit_scan(unit);
	const struct range *function = range_index_find(&unit->functions, address);
	if (function && call_tree_read(&dwarf->tree, unit, function->row)) {
		add_frames(dwarf, unit, address, frame);
		place->part_start = function->start;
		place->part_size = function->size;
		place->entry = dwarf->tree.ranges.list.items[0].start;
	} else if (has_line) {
		vec_push(&dwarf->frames, frame);
	}
	place->frames = dwarf->frames.items;
	place->frame_count = dwarf->frames.count;
	return place->frame_count > 0;
}

static bool lookup_in_index(struct dwarf *dwarf, const struct range_index *index, uint64_t address,
                            struct dwarf_place *place)
{
	struct range_search search = range_index_search(index, address);
	for (const struct range *range; (range = range_index_next(index, &search));) {
		struct unit *unit = source_unit(dwarf->main, dwarf->unit_offsets.items[range->row], NULL);
		if (unit && lookup_in_unit(dwarf, unit, address, place))
			return true;
	}
	return false;
}

bool dwarf_lookup(struct dwarf *dwarf, uint64_t address, struct dwarf_place *place)
{
	if (!dwarf_is_live(dwarf, address))
		return false;
	if (!dwarf->has_read_aranges) {
		source_unpack_if_large(dwarf->main);
		read_aranges(dwarf);
	}
	if (lookup_in_index(dwarf, &dwarf->listed_units, address, place))
		return true;
	if (!dwarf->has_indexed_all)
		index_other_units(dwarf);
	return lookup_in_index(dwarf, &dwarf->other_units, address, place);
}

void dwarf_check(struct dwarf *dwarf)
{
	source_supplement(dwarf->main);
	uint64_t offset;
	for (size_t i = 0; !dwarf->problem && source_unit_offset(dwarf->main, i, &offset); i++) {
		struct unit *unit = source_unit(dwarf->main, offset, NULL);
		if (unit)
			unit_with_functions(unit);
	}
}
