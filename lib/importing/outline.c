#include "importing/outline.h"

void outline_deinit(struct outline *outline)
{
	vec_deinit(&outline->rows);
	vec_deinit(&outline->stack);
}

static uint32_t open_row(const struct outline *outline)
{
	return outline->is_open ? (uint32_t)outline->rows.count - 1 : NO_ROW;
}

bool outline_add(struct outline *outline, size_t indent, int64_t total, pc_error *error)
{
	struct outline_row row = {.total = total, .parent = open_row(outline), .indent = (uint32_t)indent};
	while (row.parent != NO_ROW && outline->rows.items[row.parent].indent >= indent)
		row.parent = outline->rows.items[row.parent].parent;
	if (row.parent != NO_ROW) {
		struct outline_row *parent = &outline->rows.items[row.parent];
		parent->children_total = add_saturating(parent->children_total, total);
		parent->has_children = true;
		row.depth = parent->depth + 1;
	}
	vec_push(&outline->rows, row);
	outline->is_open = true;
	return frame_count_check(row.depth + 1, error);
}

void outline_close(struct outline *outline)
{
	outline->is_open = false;
}

void outline_cut(struct outline *outline)
{
	for (uint32_t row = open_row(outline); row != NO_ROW; row = outline->rows.items[row].parent)
		outline->rows.items[row].is_cut = true;
	outline_close(outline);
}

void outline_clear(struct outline *outline)
{
	outline->rows.count = 0;
	outline_close(outline);
}

static struct frame_list *add_path(struct outline *outline, const struct outline_row *row)
{
	for (;; row = &outline->rows.items[row->parent]) {
		if (row->frame.location)
			vec_push(&outline->stack, row->frame);
		if (row->parent == NO_ROW)
			return &outline->stack;
	}
}

struct frame_list *outline_path(struct outline *outline, const struct outline_row *row)
{
	outline->stack.count = 0;
	return add_path(outline, row);
}

struct frame_list *outline_stack(struct outline *outline, const struct outline_row *row, pc_sink *sink)
{
	outline->stack.count = 0;
	if (row->is_cut)
		vec_push(&outline->stack, pc_named_frame(sink, "[cut short]", PC_CATEGORY_OTHER));
	return add_path(outline, row);
}

void outline_check_counts(const struct outline *outline, pc_sink *sink)
{
	size_t count = 0;
	vec_each (row, &outline->rows)
		count += row->children_total > row->total;
	if (count)
		emit_note(sink,
		          "in %zu places the rows of the call tree add up to more than the row above them; the "
		          "file has been edited, or has lost its indentation",
		          count);
}
