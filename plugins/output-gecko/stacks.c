// The tree of stacks as the format has it: a node for each inlined function, and labels of our own.
#include "base/text.h"
#include "gecko.h"

void stacks_init(struct gecko *gecko)
{
	const pc_profile *profile = gecko->profile;
	gecko->plain_stacks = NEW_ARRAY(uint32_t, profile->stack_count);
	gecko->first_frame_rows = NEW_ARRAY(uint32_t, profile->frame_count);
	gecko->frame_row_count = 0;
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		gecko->first_frame_rows[i] = gecko->frame_row_count;
		gecko->frame_row_count += profile->frames[i].line_count;
	}
}

void stacks_deinit(struct gecko *gecko)
{
	free(gecko->plain_stacks);
	free(gecko->first_frame_rows);
	vec_deinit(&gecko->labels);
	map_deinit(&gecko->label_rows);
	vec_deinit(&gecko->stacks);
	map_deinit(&gecko->rooted_stacks);
	map_deinit(&gecko->label_stacks);
	vec_deinit(&gecko->missing_nodes);
}

static uint64_t pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

static uint32_t add_node(struct gecko *gecko, uint32_t parent, uint32_t frame_row)
{
	vec_push(&gecko->stacks, (pc_stack_row){parent, frame_row});
	return (uint32_t)gecko->stacks.count - 1;
}

static uint32_t label_node(struct gecko *gecko, uint32_t parent, const char *name, uint32_t category)
{
	struct map_slot *label =
		map_insert(&gecko->label_rows, pair(category, text_table_add(&gecko->strings, name)));
	if (!label->number) {
		vec_push(&gecko->labels, (struct label){name, category});
		label->number = gecko->labels.count;
	}
	uint32_t frame_row = gecko->frame_row_count + (uint32_t)label->number - 1;
	struct map_slot *node = map_insert(&gecko->label_stacks, pair(parent, frame_row));
	if (!node->number)
		node->number = add_node(gecko, parent, frame_row) + 1;
	return (uint32_t)node->number - 1;
}

// PC_NO_ROW while the stack has no node under this root.
static uint32_t known_node(const struct gecko *gecko, uint32_t root, uint32_t stack)
{
	if (root == PC_NO_ROW)
		return gecko->plain_stacks[stack] - 1;
	struct map_slot *slot = map_find(&gecko->rooted_stacks, pair(root, stack));
	return slot ? (uint32_t)slot->number - 1 : PC_NO_ROW;
}

static uint32_t node_of_stack(struct gecko *gecko, uint32_t root, uint32_t stack)
{
	const pc_profile *profile = gecko->profile;
	for (; stack != PC_NO_ROW && known_node(gecko, root, stack) == PC_NO_ROW;
	     stack = profile->stacks[stack].parent)
		vec_push(&gecko->missing_nodes, stack);
	uint32_t node = stack == PC_NO_ROW ? root : known_node(gecko, root, stack);
	while (gecko->missing_nodes.count) {
		stack = gecko->missing_nodes.items[--gecko->missing_nodes.count];
		uint32_t frame = profile->stacks[stack].frame;
		for (uint32_t depth = 0; depth < profile->frames[frame].line_count; depth++)
			node = add_node(gecko, node, gecko->first_frame_rows[frame] + depth);
		if (root == PC_NO_ROW)
			gecko->plain_stacks[stack] = node + 1;
		else
			map_insert(&gecko->rooted_stacks, pair(root, stack))->number = node + 1;
	}
	return node;
}

uint32_t stack_of_sample(struct gecko *gecko, uint32_t sample)
{
	return node_of_stack(gecko, PC_NO_ROW, gecko->profile->samples[sample].stack);
}

static const char *wait_state(const pc_profile *profile, uint32_t label_set)
{
	for (uint64_t i = 0; label_set != PC_NO_ROW && i < profile->label_sets[label_set].label_count; i++) {
		const pc_label *label = &profile->label_sets[label_set].labels[i];
		if (text_equal(label->key, PC_LABEL_STATE))
			return label->text;
	}
	return NULL;
}

enum category wait_category(const pc_profile *profile, uint32_t sample)
{
	const char *state = wait_state(profile, profile->samples[sample].label_set);
	return text_equal(state, "blocked")     ? CATEGORY_BLOCKED
	       : text_equal(state, "preempted") ? CATEGORY_PREEMPTED
	                                        : CATEGORY_WAITING;
}

// A leaf of its own colours the wait, and keeps it out of the waiting function's self time.
uint32_t stack_of_wait(struct gecko *gecko, uint32_t sample)
{
	const pc_profile *profile = gecko->profile;
	enum category category = wait_category(profile, sample);
	uint32_t stack = stack_of_sample(gecko, sample);
	if (category != CATEGORY_PREEMPTED)
		return label_node(gecko, stack, category == CATEGORY_BLOCKED ? "[blocked]" : "[waiting]", category);
	// Backends may have put that leaf there already.
	if (frame_category(gecko, profile->stacks[profile->samples[sample].stack].frame) == CATEGORY_PREEMPTED)
		return stack;
	return label_node(gecko, stack, "[preempted]", category);
}

uint32_t stack_of_gap(struct gecko *gecko)
{
	return label_node(gecko, PC_NO_ROW, "[no samples]", CATEGORY_BLANK);
}

uint32_t stack_of_free(struct gecko *gecko)
{
	return label_node(gecko, PC_NO_ROW, "[the stacks of frees are not recorded]", PC_CATEGORY_OTHER);
}

uint32_t stack_on_cpu_track(struct gecko *gecko, uint32_t sample)
{
	const pc_sample_row *row = &gecko->profile->samples[sample];
	uint32_t root =
		label_node(gecko, PC_NO_ROW, gecko->profile->threads[row->thread].name, PC_CATEGORY_OTHER);
	return node_of_stack(gecko, root, row->stack);
}
