// Finds the code that a differential graph's second profile lacks, and that so has no width in it.
#include "flamegraph/internal.h"

// Any two recordings differ in their rarest stacks. One that weighs less than this share of the whole
// counts as gone only if that is beyond noise.
static const double notable_share = 0.005;

static bool is_gone(const struct flamegraph *graph, int64_t before, int64_t after)
{
	const struct flame_series *series = &graph->series[FLAME_BEFORE];
	return !after && ((double)before >= notable_share * (double)series->measure->total ||
	                  noise_is_exceeded(graph->noise, (double)before * series->scale, 0));
}

int64_t *flamegraph_gone_amounts(const struct flamegraph *graph)
{
	const struct calltree *tree = graph->tree;
	const struct flame_series *first = &graph->series[FLAME_BEFORE], *second = &graph->series[FLAME_AFTER];
	SCOPED(call_weights) before = {0};
	SCOPED(call_weights) after = {0};
	call_weights_init(&before, tree, first->mapping, first->measure->amounts);
	call_weights_init(&after, tree, second->mapping, second->measure->amounts);
	AUTO_FREE bool *node_is_gone = NEW_ARRAY(bool, tree->nodes.count);
	for (size_t i = CALL_ROOT + 1; i < tree->nodes.count; i++) {
		const struct call_node *node = &tree->nodes.items[i];
		node_is_gone[i] =
			node_is_gone[node->parent] || is_gone(graph, before.node_total[i], after.node_total[i]) ||
			is_gone(graph, before.function_total[node->function], after.function_total[node->function]);
	}
	const pc_profile *profile = first->mapping->profile;
	int64_t *amounts = NEW_ARRAY(int64_t, profile->sample_count);
	for (uint32_t i = 0; i < profile->sample_count; i++)
		if (node_is_gone[first->mapping->node_of_stack[profile->samples[i].stack]])
			amounts[i] = first->measure->amounts[i];
	return amounts;
}
