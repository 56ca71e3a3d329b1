#include "annotation.h"

#include "base/text.h"

enum {
	SHORT_LISTING = 80, // rows
	CONTEXT_ROWS = 5,
	HOT_PERCENT = 5,
};

void frame_tree_init(struct frame_tree *tree, const pc_profile *profile, const int64_t *amounts)
{
	struct frame_node *nodes = NEW_ARRAY(struct frame_node, profile->stack_count);
	*tree = (struct frame_tree){profile, nodes, NO_ROW};
	for (uint32_t i = 0; i < profile->stack_count; i++)
		nodes[i].first_child = NO_ROW;
	for (uint32_t i = 0; i < profile->sample_count; i++)
		amount_add(&nodes[profile->samples[i].stack].self, amounts[i]);
	for (uint32_t i = profile->stack_count; i--;) {
		uint32_t parent = profile->stacks[i].parent;
		uint32_t *first = parent == PC_NO_ROW ? &tree->first_root : &nodes[parent].first_child;
		nodes[i].next_sibling = *first;
		*first = i;
		amount_add(&nodes[i].total, nodes[i].self);
		if (parent != PC_NO_ROW)
			amount_add(&nodes[parent].total, nodes[i].total);
	}
}

void frame_tree_tally(const struct frame_tree *tree, spot_fn *spot_of, const void *context,
                      struct spot *spots)
{
	const pc_profile *profile = tree->profile;
	bool is_entering = true;
	for (uint32_t stack = tree->first_root; stack != NO_ROW;) {
		const struct frame_node *node = &tree->nodes[stack];
		const pc_frame_row *frame = &profile->frames[profile->stacks[stack].frame];
		for (uint32_t level = 0; level < frame->line_count; level++) {
			uint32_t row = spot_of(context, frame, level);
			if (row == NO_ROW)
				continue;
			if (!is_entering)
				spots[row].active--;
			else if (spots[row].active++ == 0)
				amount_add(&spots[row].total, node->total);
			if (is_entering && level + 1 == frame->line_count)
				amount_add(&spots[row].self, node->self);
		}
		if (is_entering) {
			is_entering = node->first_child != NO_ROW;
			stack = is_entering ? node->first_child : stack;
		} else {
			is_entering = node->next_sibling != NO_ROW;
			stack = is_entering ? node->next_sibling : profile->stacks[stack].parent;
		}
	}
}

void frame_tree_deinit(struct frame_tree *tree)
{
	free(tree->nodes);
}

const pc_line_row *annotation_line(const struct annotation *annotation, const pc_frame_row *frame,
                                   uint32_t level)
{
	const pc_line_row *line = &annotation->profile->lines[frame->first_line + level];
	return annotation->function_of_row[line->function] == annotation->function ? line : NULL;
}

static bool is_near_weight(const struct spot *spots, size_t count, size_t row)
{
	for (size_t i = row - MIN(row, (size_t)CONTEXT_ROWS); i < MIN(row + CONTEXT_ROWS + 1, count); i++)
		if (spots[i].total)
			return true;
	return false;
}

void annotation_add_rows(const struct annotation *annotation, const struct spot *spots, size_t count,
                         void (*add_text)(const void *context, size_t row, struct buffer *out),
                         const void *context)
{
	struct buffer *out = annotation->out;
	const char *unit = annotation->measure->unit;
	buffer_format(out, "%9s %9s %7s\n", "self", "total", "share");
	bool is_skipping = false;
	for (size_t row = 0; row < count; row++) {
		bool was_skipping = is_skipping;
		is_skipping = !annotation->is_full && count > SHORT_LISTING && !is_near_weight(spots, count, row);
		if (is_skipping) {
			if (!was_skipping)
				buffer_format(out, "%34s\n", "...");
			continue;
		}
		const struct spot *spot = &spots[row];
		double percent = percent_of((double)spot->total, (double)annotation->total);
		bool is_colored = annotation->has_color && percent >= HOT_PERCENT;
		buffer_add_text(out, is_colored ? "\033[1;31m" : "");
		if (spot->total)
			buffer_format(out, "%9s %9s %6.1f%%  ",
			              spot->self ? amount_format(unit, (double)spot->self).text : "",
			              amount_format(unit, (double)spot->total).text, percent);
		else
			buffer_format(out, "%29s", "");
		add_text(context, row, out);
		buffer_add_text(out, is_colored ? "\033[0m\n" : "\n");
	}
}

void annotation_add_excuse(const struct annotation *annotation, const pc_error *error)
{
	buffer_add_text(annotation->out, "  Not shown: ");
	text_add_printable(annotation->out, error->message);
	buffer_add_char(annotation->out, '\n');
}
