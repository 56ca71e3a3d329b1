// One quick pass over a unit finds where its functions are. A function's inlined calls are read only when
// an address falls in it.
#include "dwarf/internal.h"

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

static void add_call(struct call_tree *tree, struct cursor *cursor, const struct abbrev *abbrev,
                     uint32_t start)
{
	struct die die;
	die_finish(tree->unit, cursor, abbrev, &die);
	uint32_t first_range = (uint32_t)tree->ranges.list.count;
	die_add_ranges(tree->unit, &die, &tree->ranges);
	struct call call = {
		.entry = start,
		.next = (uint32_t)tree->calls.count + 1,
		.first_range = first_range,
		.range_count = (uint32_t)tree->ranges.list.count - first_range,
		.file = die.fields[FIELD_CALL_FILE].form ? (uint32_t)die.fields[FIELD_CALL_FILE].number : NO_ROW,
		.line = (uint32_t)die.fields[FIELD_CALL_LINE].number,
	};
	vec_push(&tree->calls, call);
	if (tree->ranges.list.count > MAX_RANGES)
		cursor_fail(cursor);
}

void call_tree_read(struct call_tree *tree, struct unit *unit, uint32_t entry)
{
	if (tree->unit == unit && tree->calls.count && tree->calls.items[0].entry == entry)
		return;
	tree->unit = unit;
	tree->calls.count = tree->ranges.list.count = 0;
	uint32_t open_calls[MAX_DEPTH];
	size_t depth = 0, nested_depth = SIZE_MAX; // a nested function's calls are its own
	struct cursor cursor = unit_cursor(unit, entry);
	do {
		uint32_t start = (uint32_t)cursor.offset, call = NO_ROW;
		const struct abbrev *abbrev = die_begin(unit, &cursor);
		if (!abbrev) {
			if (depth && open_calls[--depth] != NO_ROW)
				tree->calls.items[open_calls[depth]].next = (uint32_t)tree->calls.count;
			if (depth == nested_depth)
				nested_depth = SIZE_MAX;
			continue;
		}
		if (!depth || (abbrev->tag == DW_TAG_inlined_subroutine && nested_depth == SIZE_MAX)) {
			call = (uint32_t)tree->calls.count;
			add_call(tree, &cursor, abbrev, start);
		} else {
			die_skip(unit, &cursor, abbrev);
			if (abbrev->tag == DW_TAG_subprogram && abbrev->has_children)
				nested_depth = MIN(nested_depth, depth);
		}
		if (abbrev->has_children && depth == MAX_DEPTH)
			cursor_fail(&cursor);
		else if (abbrev->has_children)
			open_calls[depth++] = call;
	} while (depth && cursor_left(&cursor));
	if (cursor.failed) // some calls are missing, so the rest would mislead
		tree->calls.count = 0;
}

void call_tree_deinit(struct call_tree *tree)
{
	vec_deinit(&tree->calls);
	vec_deinit(&tree->ranges.list);
}
