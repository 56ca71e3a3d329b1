// One quick pass over a unit finds where its functions are. A function's inlined calls are read only when
// an address falls in it.
#include "dwarf/die.h"

enum {
	MAX_DEPTH = 1024
};

struct open_entry {
	uint32_t start;
	uint32_t scope; // the innermost one that has a row, this entry's own included
	uint16_t tag;
	bool has_row;
};

struct scan {
	struct unit *unit;
	struct open_entry open[MAX_DEPTH];
	size_t depth;
	struct code_ranges ranges;
};

static bool is_named_scope(uint16_t tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type || tag == DW_TAG_module ||
	       tag == DW_TAG_subprogram;
}

// Only scopes with a function somewhere inside get a row.
static void record_open_scopes(struct scan *scan)
{
	size_t first = scan->depth;
	while (first && !scan->open[first - 1].has_row)
		first--;
	for (size_t i = first; i < scan->depth; i++) {
		struct open_entry *entry = &scan->open[i];
		entry->scope = i ? scan->open[i - 1].scope : NO_ROW;
		entry->has_row = true;
		if (is_named_scope(entry->tag)) {
			vec_push(&scan->unit->scopes, (struct scope){entry->start, UINT32_MAX, entry->scope});
			entry->scope = (uint32_t)scan->unit->scopes.count - 1;
		}
	}
}

static void add_function(struct scan *scan, struct cursor *cursor, const struct abbrev *abbrev,
                         uint32_t start)
{
	struct unit *unit = scan->unit;
	struct die die;
	die_finish(unit, cursor, abbrev, &die);
	scan->ranges.list.count = 0;
	die_add_ranges(unit, &die, &scan->ranges);
	vec_each (range, &scan->ranges.list)
		range_index_add(&unit->functions, range->start, range->end, start);
	if (unit->functions.ranges.count > MAX_RANGES)
		cursor_fail(cursor);
}

// For a cursor just past an entry's attributes. Returns whether it could.
static bool skip_children(struct cursor *cursor, const struct abbrev *abbrev)
{
	struct cursor attribute = *cursor;
	cursor_seek(&attribute, cursor->offset - 4);
	uint32_t sibling = abbrev->ends_with_sibling ? cursor_u32(&attribute) : 0;
	if (sibling <= cursor->offset)
		return false;
	cursor_seek(cursor, sibling);
	return true;
}

void unit_scan(struct unit *unit)
{
	if (unit->is_scanned)
		return;
	unit->is_scanned = true;
	struct scan scan;
	scan.unit = unit;
	scan.depth = 0;
	scan.ranges = (struct code_ranges){0};
	struct cursor cursor = unit_cursor(unit, unit->root);
	uint32_t start;
	do {
		start = (uint32_t)cursor.offset;
		const struct abbrev *abbrev = die_begin(unit, &cursor);
		if (!abbrev) {
			const struct open_entry *closed = scan.depth ? &scan.open[--scan.depth] : NULL;
			if (closed && closed->has_row && is_named_scope(closed->tag))
				unit->scopes.items[closed->scope].end = start;
			continue;
		}
		if (abbrev->tag == DW_TAG_subprogram)
			record_open_scopes(&scan);
		if (abbrev->tag == DW_TAG_subprogram && abbrev->has_code)
			add_function(&scan, &cursor, abbrev, start);
		else
			die_skip(unit, &cursor, abbrev);
		if (abbrev->tag == DW_TAG_inlined_subroutine && skip_children(&cursor, abbrev))
			continue;
		if (abbrev->has_children && scan.depth == MAX_DEPTH)
			cursor_fail(&cursor);
		else if (abbrev->has_children)
			scan.open[scan.depth++] = (struct open_entry){start, NO_ROW, abbrev->tag};
	} while (scan.depth && cursor_left(&cursor));
	if (cursor.failed)
		source_report_damage(unit->source, SECTION_INFO, unit->offset + start);
	vec_deinit(&scan.ranges.list);
	range_index_sort(&unit->functions);
}

static void widen(struct code_range *extent, struct code_range range)
{
	*extent = (struct code_range){MIN(extent->start, range.start), MAX(extent->end, range.end)};
}

static void add_call(struct call_tree *tree, struct cursor *cursor, const struct abbrev *abbrev,
                     struct call call)
{
	struct die die;
	die_finish(tree->unit, cursor, abbrev, &die);
	call.next = (uint32_t)tree->calls.count + 1;
	call.first_range = (uint32_t)tree->ranges.list.count;
	die_add_ranges(tree->unit, &die, &tree->ranges);
	call.range_count = (uint32_t)tree->ranges.list.count - call.first_range;
	call.file =
		die_field(&die, FIELD_CALL_FILE).form ? (uint32_t)die_field(&die, FIELD_CALL_FILE).number : NO_ROW;
	call.line = (uint32_t)die_field(&die, FIELD_CALL_LINE).number;
	call.extent = (struct code_range){UINT64_MAX, 0};
	for (size_t i = call.first_range; i < tree->ranges.list.count; i++)
		widen(&call.extent, tree->ranges.list.items[i]);
	vec_push(&tree->calls, call);
	if (tree->ranges.list.count > MAX_RANGES)
		cursor_fail(cursor);
}

static bool read_calls(struct call_tree *tree, struct cursor cursor)
{
	// For each open entry, the call that it is or is inside. NO_ROW inside a nested function.
	uint32_t open[MAX_DEPTH];
	size_t depth = 0;
	do {
		uint32_t start = (uint32_t)cursor.offset, row = depth ? open[depth - 1] : NO_ROW;
		const struct abbrev *abbrev = die_begin(tree->unit, &cursor);
		if (!abbrev) {
			if (row != NO_ROW)
				tree->calls.items[row].next = (uint32_t)tree->calls.count;
			depth -= depth > 0;
			continue;
		}
		if (!depth || (abbrev->tag == DW_TAG_inlined_subroutine && row != NO_ROW)) {
			add_call(tree, &cursor, abbrev, (struct call){start, row});
			row = (uint32_t)tree->calls.count - 1;
		} else {
			die_skip(tree->unit, &cursor, abbrev);
			row = abbrev->tag == DW_TAG_subprogram ? NO_ROW : row;
		}
		if (abbrev->has_children && depth == MAX_DEPTH)
			return false;
		if (abbrev->has_children)
			open[depth++] = row;
	} while (depth && !cursor.failed);
	return !cursor.failed && tree->ranges.list.count;
}

bool call_tree_read(struct call_tree *tree, struct unit *unit, uint32_t entry)
{
	if (tree->unit == unit && tree->calls.items[0].entry == entry)
		return true;
	tree->unit = unit;
	tree->calls.count = tree->ranges.list.count = 0;
	if (!read_calls(tree, unit_cursor(unit, entry))) {
		tree->unit = NULL;
		return false;
	}
	struct call *calls = tree->calls.items;
	for (size_t i = tree->calls.count - 1; i > 0; i--)
		widen(&calls[calls[i].parent].extent, calls[i].extent);
	return true;
}

void call_tree_deinit(struct call_tree *tree)
{
	vec_deinit(&tree->calls);
	vec_deinit(&tree->ranges.list);
}
