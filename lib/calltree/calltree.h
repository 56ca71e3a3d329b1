// A profile's stacks as a tree of functions, inlined ones included. The tree holds no weights, so one
// tree serves several measures, or two profiles. Nothing here recurses: stacks are very deep.
#pragma once

#include "base/hash.h"
#include <profcore/profile.h>

#define CALL_ROOT 0 // the node above all stacks; it has no function

struct call_function {
	const char *name;
	const char *module, *file; // optional
	uint32_t line;
	uint32_t category;    // pc_category
	const char *language; // of a script's function
};

// A parent's row comes before its children's. Absent links are NO_ROW.
struct call_node {
	uint32_t function, parent, first_child, next_sibling, depth;
};

// Starts as {0}. Borrows its texts.
struct calltree {
	VEC(struct call_function) functions;
	VEC(struct call_node) nodes;
	struct row_index function_index, node_index;
};

// Where one profile's rows went in a tree.
struct call_mapping {
	const pc_profile *profile;
	uint32_t *function_of_row, *node_of_stack;
};

// With `names`, one for each of the profile's functions, those alone tell functions apart.
void calltree_add(struct calltree *tree, const pc_profile *profile, const char *const *names,
                  struct call_mapping *mapping);
// Orders each node's children by name, or heaviest first when there are `node_totals`.
void calltree_sort(struct calltree *tree, const int64_t *node_totals);
// The node after `node` in depth-first order, or NO_ROW.
uint32_t calltree_next(const struct calltree *tree, uint32_t node);
// The same, passing over the node's descendants.
uint32_t calltree_skip(const struct calltree *tree, uint32_t node);
void calltree_deinit(struct calltree *tree);
void call_mapping_deinit(struct call_mapping *mapping);

static inline const struct call_function *calltree_function(const struct calltree *tree, uint32_t node)
{
	return &tree->functions.items[tree->nodes.items[node].function];
}

// One measure, summed over a finished tree.
struct call_weights {
	int64_t *node_self, *node_total;
	int64_t *function_self, *function_total; // a recursive stack counts once in the total
	bool *is_outermost;                      // by node: its function is not also further up
	int64_t sum;
};

// `amounts` has one for each of the mapped profile's samples.
void call_weights_init(struct call_weights *weights, const struct calltree *tree,
                       const struct call_mapping *mapping, const int64_t *amounts);
void call_weights_deinit(struct call_weights *weights);

// The samples that end at one node, summed.
struct call_leaf {
	uint32_t thread, node;
	uint32_t position; // the node's place in depth-first order
	int64_t amount;
};

struct call_leaves {
	struct call_leaf *items;
	size_t count, capacity;
};

// Those whose amount is not zero, by thread and then by position. Without `by_thread` all threads are 0.
void call_leaves_init(struct call_leaves *leaves, const struct calltree *tree,
                      const struct call_mapping *mapping, const int64_t *amounts, bool by_thread);
void call_leaves_deinit(struct call_leaves *leaves);

static inline void amount_add(int64_t *sum, int64_t amount)
{
	*sum = add_saturating(*sum, amount);
}

struct ranked {
	uint32_t row;
	int64_t amount;
};

struct ranking {
	struct ranked *items;
	size_t count, capacity;
};

// The rows whose amount is not zero, heaviest first.
void ranking_init(struct ranking *ranking, const int64_t *amounts, size_t count);
void ranking_deinit(struct ranking *ranking);
