#include "importing/call_tree.h"

void call_tree_deinit(struct call_tree *tree)
{
	vec_deinit(&tree->rows);
	frame_list_deinit(&tree->frames);
}

static struct call_tree_row row_at(const struct call_tree *tree, uint32_t row)
{
	return row < tree->rows.count ? tree->rows.items[row]
	                              : (struct call_tree_row){.is_truncated = row == CALL_TREE_TRUNCATED};
}

bool call_tree_add(struct call_tree *tree, uint32_t *row, const pc_location *location, pc_error *error)
{
	struct call_tree_row caller = row_at(tree, *row);
	vec_push(&tree->rows, (struct call_tree_row){location, *row, caller.depth + 1, caller.is_truncated});
	*row = (uint32_t)tree->rows.count - 1;
	return frame_count_check(caller.depth + 1, error);
}

void call_tree_emit(struct call_tree *tree, uint32_t row, pc_sample_event sample)
{
	sample.flags |= row_at(tree, row).is_truncated ? PC_SAMPLE_TRUNCATED : 0;
	for (tree->frames.count = 0; row < tree->rows.count; row = tree->rows.items[row].caller)
		vec_push(&tree->frames, (pc_frame){PC_FRAME_LOCATION, .location = tree->rows.items[row].location});
	emit_sample(tree->sink, &sample, &tree->frames);
}
