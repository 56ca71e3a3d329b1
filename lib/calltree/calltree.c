#include "calltree/calltree.h"

#include "base/text.h"

// Native code takes lines from every file that is included in a function's body, and the profile has
// a row for each. They all start at one line, which two static functions of one name hardly ever do.
static bool same_function(const struct call_function *a, const struct call_function *b, bool is_native)
{
	if (!text_equal(a->name, b->name) || !text_equal(a->module, b->module))
		return false;
	return text_equal(a->file, b->file) || (is_native && a->line && a->line == b->line);
}

static uint32_t add_function(struct calltree *tree, struct call_function function, bool by_name,
                             bool is_native)
{
	uint64_t hash = hash_text(0, function.name);
	if (!by_name && !is_native)
		hash = hash_text(hash, function.file);
	struct row_search search = row_index_search(&tree->function_index, hash);
	for (uint32_t row; row_index_next(&tree->function_index, &search, &row);) {
		const struct call_function *known = &tree->functions.items[row];
		if (by_name ? text_equal(known->name, function.name) : same_function(known, &function, is_native))
			return row;
	}
	row_index_add(&tree->function_index, hash, (uint32_t)tree->functions.count);
	vec_push(&tree->functions, function);
	return (uint32_t)tree->functions.count - 1;
}

static uint32_t add_node(struct calltree *tree, uint32_t parent, uint32_t function)
{
	uint64_t hash = hash_mix(0, (uint64_t)parent << 32 | function);
	struct row_search search = row_index_search(&tree->node_index, hash);
	for (uint32_t row; row_index_next(&tree->node_index, &search, &row);)
		if (tree->nodes.items[row].parent == parent && tree->nodes.items[row].function == function)
			return row;
	uint32_t row = (uint32_t)tree->nodes.count;
	struct call_node above = tree->nodes.items[parent];
	tree->nodes.items[parent].first_child = row;
	vec_push(&tree->nodes, (struct call_node){function, parent, NO_ROW, above.first_child, above.depth + 1});
	row_index_add(&tree->node_index, hash, row);
	return row;
}

void calltree_add(struct calltree *tree, const pc_profile *profile, const char *const *names,
                  struct call_mapping *mapping)
{
	*mapping = (struct call_mapping){profile, NEW_ARRAY(uint32_t, profile->function_count),
	                                 NEW_ARRAY(uint32_t, profile->stack_count)};
	if (!tree->nodes.count)
		vec_push(&tree->nodes, (struct call_node){NO_ROW, NO_ROW, NO_ROW, NO_ROW, 0});

	for (uint32_t i = 0; i < profile->function_count; i++) {
		const pc_function_row *row = &profile->functions[i];
		const pc_module *module = row->module == PC_NO_ROW ? NULL : profile->modules[row->module];
		struct call_function function = {names ? names[i] : row->name, module ? module->name : NULL,
		                                 row->file, row->line};
		bool is_native = module && module->kind != PC_MODULE_JIT;
		mapping->function_of_row[i] = add_function(tree, function, names != NULL, is_native);
	}
	for (uint32_t i = 0; i < profile->stack_count; i++) {
		const pc_stack_row *stack = &profile->stacks[i];
		const pc_frame_row *frame = &profile->frames[stack->frame];
		uint32_t node = stack->parent == PC_NO_ROW ? CALL_ROOT : mapping->node_of_stack[stack->parent];
		for (uint32_t level = 0; level < frame->line_count; level++) {
			uint32_t function = mapping->function_of_row[profile->lines[frame->first_line + level].function];
			tree->functions.items[function].category = frame->category;
			if (pc_frame_language(profile, stack->frame))
				tree->functions.items[function].language = pc_frame_language(profile, stack->frame);
			node = add_node(tree, node, function);
		}
		mapping->node_of_stack[i] = node;
	}
}

struct sibling {
	int64_t total;
	const char *name;
	uint32_t node;
};

static int compare_siblings(const void *left, const void *right)
{
	const struct sibling *a = left, *b = right;
	int order = a->total != b->total ? COMPARE(b->total, a->total) : strcmp(a->name, b->name);
	return order ? order : COMPARE(a->node, b->node);
}

void calltree_sort(struct calltree *tree, const int64_t *node_totals)
{
	VEC(struct sibling) siblings = {0};
	struct call_node *nodes = tree->nodes.items;
	vec_each (parent, &tree->nodes) {
		siblings.count = 0;
		for (uint32_t node = parent->first_child; node != NO_ROW; node = nodes[node].next_sibling)
			vec_push(&siblings, (struct sibling){node_totals ? node_totals[node] : 0,
			                                     calltree_function(tree, node)->name, node});
		vec_sort(&siblings, compare_siblings);
		uint32_t *link = &parent->first_child;
		vec_each (sibling, &siblings) {
			*link = sibling->node;
			link = &nodes[sibling->node].next_sibling;
		}
		*link = NO_ROW;
	}
	vec_deinit(&siblings);
}

uint32_t calltree_next(const struct calltree *tree, uint32_t node)
{
	uint32_t child = tree->nodes.items[node].first_child;
	return child != NO_ROW ? child : calltree_skip(tree, node);
}

uint32_t calltree_skip(const struct calltree *tree, uint32_t node)
{
	const struct call_node *nodes = tree->nodes.items;
	while (node != NO_ROW && nodes[node].next_sibling == NO_ROW)
		node = nodes[node].parent;
	return node == NO_ROW ? NO_ROW : nodes[node].next_sibling;
}

void calltree_deinit(struct calltree *tree)
{
	vec_deinit(&tree->functions);
	vec_deinit(&tree->nodes);
	row_index_deinit(&tree->function_index);
	row_index_deinit(&tree->node_index);
}

void call_mapping_deinit(struct call_mapping *mapping)
{
	free(mapping->function_of_row);
	free(mapping->node_of_stack);
}

static void mark_outermost(const struct calltree *tree, bool *is_outermost)
{
	const struct call_node *nodes = tree->nodes.items;
	AUTO_FREE uint32_t *active = NEW_ARRAY(uint32_t, tree->functions.count);
	uint32_t previous = CALL_ROOT;
	for (uint32_t node; (node = calltree_next(tree, previous)) != NO_ROW; previous = node) {
		for (; previous != nodes[node].parent; previous = nodes[previous].parent)
			active[nodes[previous].function]--;
		is_outermost[node] = active[nodes[node].function]++ == 0;
	}
}

void call_weights_init(struct call_weights *weights, const struct calltree *tree,
                       const struct call_mapping *mapping, const int64_t *amounts)
{
	*weights = (struct call_weights){
		.node_self = NEW_ARRAY(int64_t, tree->nodes.count),
		.node_total = NEW_ARRAY(int64_t, tree->nodes.count),
		.function_self = NEW_ARRAY(int64_t, tree->functions.count),
		.function_total = NEW_ARRAY(int64_t, tree->functions.count),
		.is_outermost = NEW_ARRAY(bool, tree->nodes.count),
	};
	const pc_profile *profile = mapping->profile;
	for (uint32_t i = 0; i < profile->sample_count; i++)
		amount_add(&weights->node_self[mapping->node_of_stack[profile->samples[i].stack]], amounts[i]);
	mark_outermost(tree, weights->is_outermost);
	for (size_t row = tree->nodes.count - 1; row != CALL_ROOT; row--) {
		const struct call_node *node = &tree->nodes.items[row];
		amount_add(&weights->node_total[row], weights->node_self[row]);
		amount_add(&weights->node_total[node->parent], weights->node_total[row]);
		amount_add(&weights->function_self[node->function], weights->node_self[row]);
		if (weights->is_outermost[row])
			amount_add(&weights->function_total[node->function], weights->node_total[row]);
	}
	weights->sum = weights->node_total[CALL_ROOT];
}

void call_weights_deinit(struct call_weights *weights)
{
	free(weights->node_self);
	free(weights->node_total);
	free(weights->function_self);
	free(weights->function_total);
	free(weights->is_outermost);
}

static int compare_leaves(const void *left, const void *right)
{
	const struct call_leaf *a = left, *b = right;
	return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->position, b->position);
}

void call_leaves_init(struct call_leaves *leaves, const struct calltree *tree,
                      const struct call_mapping *mapping, const int64_t *amounts, bool by_thread)
{
	AUTO_FREE uint32_t *positions = NEW_ARRAY(uint32_t, tree->nodes.count);
	for (uint32_t node = CALL_ROOT, position = 0; node != NO_ROW; node = calltree_next(tree, node))
		positions[node] = position++;
	SCOPED(map) sums = {0};
	for (uint32_t i = 0; i < mapping->profile->sample_count; i++) {
		const pc_sample_row *sample = &mapping->profile->samples[i];
		uint64_t key =
			(uint64_t)(by_thread ? sample->thread : 0) << 32 | mapping->node_of_stack[sample->stack];
		amount_add((int64_t *)&map_insert(&sums, key)->number, amounts[i]);
	}
	*leaves = (struct call_leaves){0};
	map_each (sum, &sums) {
		uint32_t node = (uint32_t)sum->key;
		if (sum->number)
			vec_push(leaves, (struct call_leaf){(uint32_t)(sum->key >> 32), node, positions[node],
			                                    (int64_t)sum->number});
	}
	vec_sort(leaves, compare_leaves);
}

void call_leaves_deinit(struct call_leaves *leaves)
{
	vec_deinit(leaves);
}

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;
	return a->amount != b->amount ? COMPARE(b->amount, a->amount) : COMPARE(a->row, b->row);
}

void ranking_init(struct ranking *ranking, const int64_t *amounts, size_t count)
{
	*ranking = (struct ranking){0};
	for (uint32_t row = 0; row < count; row++)
		if (amounts[row])
			vec_push(ranking, (struct ranked){row, amounts[row]});
	vec_sort(ranking, compare_ranked);
}

void ranking_deinit(struct ranking *ranking)
{
	vec_deinit(ranking);
}
