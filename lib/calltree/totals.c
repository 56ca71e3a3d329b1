#include "totals.h"

#include "base/mem.h"

struct node {
	double self, total;
	uint32_t first_child, next_sibling; // plus one
	uint32_t last_group;
};

struct visit {
	const pc_profile *profile;
	const uint32_t *groups;
	bool skips_ungrouped;
	struct node *nodes;
	struct total *totals;
	uint32_t *depths; // how often each group stands on the path
};

static void enter(struct visit *visit, uint32_t row)
{
	pc_stack_row stack = visit->profile->stacks[row];
	const pc_frame_row *frame = &visit->profile->frames[stack.frame];
	struct node *node = &visit->nodes[row];
	node->last_group = stack.parent == PC_NO_ROW ? PC_NO_ROW : visit->nodes[stack.parent].last_group;
	for (uint32_t line = frame->first_line; line < frame->first_line + frame->line_count; line++) {
		uint32_t group = visit->groups[line];
		if (group != PC_NO_ROW && !visit->depths[group]++)
			visit->totals[group].total += node->total;
		if (group != PC_NO_ROW || !visit->skips_ungrouped)
			node->last_group = group;
	}
	if (node->last_group != PC_NO_ROW)
		visit->totals[node->last_group].self += node->self;
}

static void leave(struct visit *visit, uint32_t row)
{
	const pc_frame_row *frame = &visit->profile->frames[visit->profile->stacks[row].frame];
	for (uint32_t line = frame->first_line; line < frame->first_line + frame->line_count; line++)
		if (visit->groups[line] != PC_NO_ROW)
			visit->depths[visit->groups[line]]--;
}

// Depth first, without recursion, since stacks can be very deep.
static void visit_tree(struct visit *visit, uint32_t root)
{
	for (uint32_t row = root;;) {
		enter(visit, row);
		uint32_t next = visit->nodes[row].first_child;
		for (; !next; row = visit->profile->stacks[row].parent) {
			leave(visit, row);
			if (row == root)
				return;
			next = visit->nodes[row].next_sibling;
		}
		row = next - 1;
	}
}

static int compare_totals(const void *a, const void *b)
{
	const struct total *x = a, *y = b;
	return x->self != y->self     ? COMPARE(y->self, x->self)
	       : x->total != y->total ? COMPARE(y->total, x->total)
	                              : COMPARE(x->group, y->group);
}

struct total *totals_create(const pc_profile *profile, const pc_value_column *value, const uint32_t *groups,
                            uint32_t group_count, bool skips_ungrouped)
{
	AUTO_FREE struct node *nodes = NEW_ARRAY(struct node, profile->stack_count);
	AUTO_FREE uint32_t *depths = NEW_ARRAY(uint32_t, group_count);
	struct visit visit = {profile, groups, skips_ungrouped, nodes, NEW_ARRAY(struct total, group_count),
	                      depths};
	for (size_t i = 0; i < profile->sample_count; i++)
		nodes[profile->samples[i].stack].self += (double)value->amounts[i];
	for (uint32_t row = profile->stack_count; row--;) {
		uint32_t parent = profile->stacks[row].parent;
		nodes[row].total += nodes[row].self;
		if (parent == PC_NO_ROW) {
			visit_tree(&visit, row);
			continue;
		}
		nodes[parent].total += nodes[row].total;
		nodes[row].next_sibling = nodes[parent].first_child;
		nodes[parent].first_child = row + 1;
	}
	for (uint32_t group = 0; group < group_count; group++)
		visit.totals[group].group = group;
	qsort(visit.totals, group_count, sizeof *visit.totals, compare_totals);
	return visit.totals;
}

static int compare_by_total(const void *a, const void *b)
{
	const struct total *x = a, *y = b;
	return x->total != y->total ? COMPARE(y->total, x->total) : COMPARE(x->group, y->group);
}

void totals_sort_by_total(struct total *totals, size_t count)
{
	qsort(totals, count, sizeof *totals, compare_by_total);
}
