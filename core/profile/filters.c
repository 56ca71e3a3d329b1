#include "profile.h"

bool filter_matches(const texts *patterns, const char *name, const uint64_t *id)
{
	vec_each (pattern, patterns) {
		uint64_t number;
		if (text_matches(name, *pattern) || (id && text_to_number(*pattern, 10, &number) && number == *id))
			return true;
	}
	return false;
}

void window_drop_samples(struct window *window)
{
	size_t kept_count = 0;
	for (size_t row = 0; row < window->samples.count; row++) {
		if (window->samples.items[row].thread == PC_NO_ROW)
			continue;
		if (kept_count < row) {
			window->samples.items[kept_count] = window->samples.items[row];
			vec_each (column, &window->columns)
				if (column->is_present)
					column->amounts.items[kept_count] = column->amounts.items[row];
		}
		kept_count++;
	}
	window->samples.count = kept_count;
	vec_each (column, &window->columns)
		column->amounts.count = MIN(column->amounts.count, kept_count);
}

// "parse" also matches "parse(char const*)".
static bool frame_matches(const texts *patterns, const pc_location *location)
{
	for (size_t i = 0; i < location->symbol_count; i++) {
		const char *name = location->symbols[i].name, *parameters = text_parameters(name);
		AUTO_FREE char *bare = parameters ? text_copy_n(name, (size_t)(parameters - name)) : NULL;
		if (filter_matches(patterns, name, NULL) || (bare && filter_matches(patterns, bare, NULL)))
			return true;
	}
	return false;
}

static void keep_by_function(struct profile *profile, const texts *patterns, bool keeps_matches)
{
	struct window *window = profile->window;
	if (!patterns->count)
		return;
	const struct stacks *stacks = &window->stacks;
	AUTO_FREE bool *frames = NEW_ARRAY(bool, stacks->frames.count);
	AUTO_FREE bool *nodes = NEW_ARRAY(bool, stacks->nodes.count);
	for (size_t row = 0; row < stacks->frames.count; row++)
		frames[row] = frame_matches(patterns, &profile->named[row].location);
	for (size_t row = 0; row < stacks->nodes.count; row++) {
		pc_stack_row node = stacks->nodes.items[row];
		nodes[row] = frames[node.frame] || (node.parent != PC_NO_ROW && nodes[node.parent]);
	}
	vec_each (sample, &window->samples)
		if (nodes[sample->stack] != keeps_matches)
			sample->thread = PC_NO_ROW;
}

// Whether one of the labels fits a KEY=PATTERN whose key is that of `rule`.
static bool labels_match(pc_label_set_row set, const texts *rules, const char *rule)
{
	for (const pc_label *label = set.labels; set.label_count--; label++) {
		const char *rest = text_after(rule, label->key);
		if (!rest || *rest != '=')
			continue;
		AUTO_FREE char *number = label->text ? NULL : text_format("%" PRId64, label->number);
		vec_each (other, rules)
			if ((rest = text_after(*other, label->key)) && *rest == '=' &&
			    text_matches(number ? number : label->text, rest + 1))
				return true;
	}
	return false;
}

// Every key must fit, and any of a key's patterns will do.
bool filter_fits_labels(const struct profile *profile, pc_label_set_row process_labels, uint32_t label_set)
{
	const texts *rules = &profile->plan->labels;
	vec_each (rule, rules)
		if (!labels_match(process_labels, rules, *rule) &&
		    (label_set == PC_NO_ROW ||
		     !labels_match(profile->window->label_sets.items[label_set], rules, *rule)))
			return false;
	return true;
}

static const char *real_function(const struct profile *profile, uint32_t frame)
{
	const pc_location *location = &profile->named[frame].location;
	return location->symbol_count ? location->symbols[location->symbol_count - 1].name : NULL;
}

// A recursion that the stack copy cut has a different depth in each sample. Folded, they add up.
static void fold_recursive_prefix(struct profile *profile)
{
	struct stacks *stacks = &profile->window->stacks;
	size_t count = stacks->nodes.count;
	AUTO_FREE uint32_t *folded = NEW_ARRAY(uint32_t, count);
	for (size_t row = 0; row < count; row++) {
		pc_stack_row node = stacks->nodes.items[row];
		uint32_t parent = node.parent == PC_NO_ROW ? PC_NO_ROW : folded[node.parent];
		if (parent != PC_NO_ROW) {
			pc_stack_row caller = stacks->nodes.items[parent];
			bool is_base =
				caller.parent == PC_NO_ROW ||
				text_equal(real_function(profile, stacks->nodes.items[caller.parent].frame), PC_TRUNCATED);
			if (is_base && real_function(profile, caller.frame) == real_function(profile, node.frame))
				parent = caller.parent;
		}
		folded[row] = stacks_node(stacks, parent, node.frame);
	}
	vec_each (sample, &profile->window->samples)
		sample->stack = folded[sample->stack];
}

const char *filter_advice(const struct profile_plan *plan)
{
	if (plan->from_ns || plan->to_ns)
		return "the filters left no sample; --from and --to count from the start, and a bare number is "
			   "seconds";
	return "the filters left no sample; a pattern must match a whole name, so try *NAME*";
}

void profile_filter(struct profile *profile)
{
	profile_cut_to_range(profile);
	keep_by_function(profile, &profile->plan->focus, true);
	keep_by_function(profile, &profile->plan->ignore, false);
	window_drop_samples(profile->window);
	if (profile->plan->folds_recursion)
		fold_recursive_prefix(profile);
}
