#include "importing/call_tree.h"

void call_tree_deinit(struct call_tree *tree)
{
	vec_deinit(&tree->rows);
}

static struct call_tree_row row_at(const struct call_tree *tree, uint32_t row)
{
	return row < tree->rows.count ? tree->rows.items[row]
	                              : (struct call_tree_row){.is_truncated = row == CALL_TREE_TRUNCATED};
}

bool call_tree_add(struct call_tree *tree, uint32_t *row, const pc_location *location, pc_error *error)
{
	struct call_tree_row caller = row_at(tree, *row);
	const pc_stack *stack = tree->sink->add_stack(tree->sink, caller.stack, location);
	vec_push(&tree->rows, (struct call_tree_row){stack, caller.is_truncated});
	*row = (uint32_t)tree->rows.count - 1;
	return stack || frame_count_check(PC_MAX_FRAMES, error);
}

void call_tree_emit(struct call_tree *tree, uint32_t row, pc_sample_event sample)
{
	sample.flags |= row_at(tree, row).is_truncated ? PC_SAMPLE_TRUNCATED : 0;
	sample.stack = row_at(tree, row).stack;
	emit_sample(tree->sink, &sample, &(struct frame_list){0});
}
