// The call tree. It is indented only where it branches, since stacks are far deeper than a page is wide.
#include "report.h"

// How much of a long chain without branches is shown at each end.
#define CHAIN_END 40

struct branch {
	uint32_t node;
	size_t indent; // the length of the guide lines to its left
};

static bool is_shown(const struct report *report, uint32_t node)
{
	int64_t total = node == NO_ROW ? 0 : report->weights.node_total[node];
	return total > 0 && percent_of((double)total, (double)report->weights.sum) >= report->min_percent;
}

// Children are in order of weight, so those shown come first.
static uint32_t only_child(const struct report *report, uint32_t node)
{
	const struct call_node *nodes = report->tree->nodes.items;
	uint32_t child = nodes[node].first_child;
	return is_shown(report, child) && !is_shown(report, nodes[child].next_sibling) ? child : NO_ROW;
}

static void add_line(const struct report *report, uint32_t node, const char *guides, const char *joint)
{
	report_add_amount(report, report->weights.node_total[node]);
	report_add_amount(report, report->weights.node_self[node]);
	buffer_format(report->out, "%s%s", guides, joint);
	report_add_function(report, report->tree->nodes.items[node].function);
	buffer_add_char(report->out, '\n');
}

// Adds what follows `first` up to the next fork, and returns the last node.
static uint32_t add_chain(const struct report *report, uint32_t first, const char *guides)
{
	size_t length = 0, skipped = 0;
	for (uint32_t node = first; (node = only_child(report, node)) != NO_ROW;)
		length++;
	uint32_t node = first;
	for (size_t i = 0; i < length; i++) {
		node = only_child(report, node);
		int64_t self = report->weights.node_self[node];
		bool matters = self && percent_of((double)self, (double)report->weights.sum) >= report->min_percent;
		if (i >= CHAIN_END && i + CHAIN_END < length && !matters) {
			skipped++;
			continue;
		}
		if (skipped)
			buffer_format(report->out, "%40s%s... %zu frames ...\n", "", guides, skipped);
		skipped = 0;
		add_line(report, node, guides, "");
	}
	return node;
}

void report_add_tree(const struct report *report)
{
	calltree_sort(report->tree, report->weights.node_total);
	const struct call_node *nodes = report->tree->nodes.items;
	buffer_format(report->out, "\nCall tree, down to %g%%\n%18s  %18s  function, above what it calls\n",
	              report->min_percent, "total", "self");
	SCOPED(buffer) guides = {0};
	VEC(struct branch) pending = {0};
	uint32_t fork = add_chain(report, CALL_ROOT, "");
	if (is_shown(report, nodes[fork].first_child))
		vec_push(&pending, (struct branch){nodes[fork].first_child, 0});
	while (pending.count) {
		struct branch branch = pending.items[--pending.count];
		bool is_last = !is_shown(report, nodes[branch.node].next_sibling);
		if (!is_last)
			vec_push(&pending, (struct branch){nodes[branch.node].next_sibling, branch.indent});
		buffer_cut(&guides, branch.indent);
		add_line(report, branch.node, buffer_text(&guides), is_last ? "`- " : "|- ");
		buffer_add_text(&guides, is_last ? "   " : "|  ");
		fork = add_chain(report, branch.node, buffer_text(&guides));
		if (is_shown(report, nodes[fork].first_child))
			vec_push(&pending, (struct branch){nodes[fork].first_child, guides.size});
	}
	vec_deinit(&pending);
}
