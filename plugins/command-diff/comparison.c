#include "comparison.h"

#include "base/text.h"
#include <math.h>

// The chance that sampling alone makes any function of a comparison look changed.
#define FALSE_ALARM_RISK 0.05
// With fewer samples than this on both sides together, no split of them can stand out.
#define FEWEST_TESTABLE 8

static bool use_value(struct comparison *comparison, const char *name)
{
	const pc_value_column *before = measure_find(comparison->before.profile, name);
	const pc_value_column *after = measure_find(comparison->after.profile, name);
	comparison->before.measure = before;
	comparison->after.measure = after;
	return before && after && text_equal(before->unit, after->unit);
}

static const char *default_name(const struct side *side)
{
	return side->profile->values[side->profile->default_value].name;
}

// The side's value of that name, or else its default.
static const pc_value_column *nearest_value(const struct side *side, const char *name)
{
	const pc_value_column *value = measure_find(side->profile, name);
	return value ? value : &side->profile->values[side->profile->default_value];
}

static bool choose_value(struct comparison *comparison, const char *asked, pc_error *error)
{
	const struct side *before = &comparison->before, *after = &comparison->after;
	if (asked ? use_value(comparison, asked)
	          : use_value(comparison, default_name(after)) || use_value(comparison, default_name(before)) ||
	                use_value(comparison, PC_VALUE_SAMPLES))
		return true;
	const char *name = asked ? asked : default_name(after);
	const pc_value_column *first = nearest_value(before, name), *second = nearest_value(after, name);
	if (asked && (!text_equal(first->name, asked) || !text_equal(second->name, asked)))
		return fail(error, "%s has no value named %s; choose another --value",
		            text_equal(first->name, asked) ? after->path : before->path, asked);
	return fail(error, "%s holds %s in %s and %s holds %s in %s; record both in the same way", before->path,
	            first->name, first->unit, after->path, second->name, second->unit);
}

// For a value that is sampled once in so many bytes, as the heap's are. 0 for any other.
static double period_unit(const struct side *side)
{
	const pc_profile *profile = side->profile;
	pc_value_info info = pc_value_info_of(profile, (uint32_t)(side->measure - profile->values));
	if (info.period <= 0 || !text_equal(info.period_unit, "bytes"))
		return 0;
	if (text_equal(side->measure->unit, "bytes"))
		return (double)info.period;
	// A sample of small objects stands for many of them.
	const pc_value_column *space =
		measure_find(profile, text_starts_with(side->measure->name, "inuse") ? "inuse_space" : "alloc_space");
	double squares = 0, sum = 0;
	for (uint32_t i = 0; space && i < profile->sample_count; i++) {
		double count = fabs((double)side->measure->amounts[i]);
		if (space->amounts[i] > 0) {
			squares += count * MAX(1, count * (double)info.period / (double)space->amounts[i]);
			sum += count;
		}
	}
	return sum > 0 ? squares / sum : 0;
}

// What one sample adds to the variance for each unit of weight: its own weight, if all are equal.
static double sample_unit(const struct side *side)
{
	const pc_profile *profile = side->profile;
	double by_period = period_unit(side);
	if (by_period > 0)
		return by_period;
	const pc_value_column *counts = measure_find(profile, PC_VALUE_SAMPLES);
	double squares = 0, sum = 0;
	for (uint32_t i = 0; counts && i < profile->sample_count; i++) {
		double amount = fabs((double)side->measure->amounts[i]);
		if (counts->amounts[i] > 0) {
			squares += amount * amount / (double)counts->amounts[i];
			sum += amount;
		}
	}
	if (sum > 0)
		return squares / sum;
	if (text_equal(side->measure->unit, "nanoseconds"))
		return (double)profile->interval_ns;
	return text_equal(side->measure->unit, "count") ? 1 : 0;
}

static void add_side(struct comparison *comparison, struct side *side, const struct side *other)
{
	const char **names = names_for_matching(&comparison->names, side->profile, other->profile);
	calltree_add(&comparison->tree, side->profile, names, &side->mapping);
}

static double amount_of(const struct side *side, enum extent extent, size_t function)
{
	const int64_t *amounts =
		extent == EXTENT_SELF ? side->weights.function_self : side->weights.function_total;
	return (double)amounts[function] * side->scale;
}

// Counts the overall total, and each function's self and, where that differs, its total.
static size_t count_tests(const struct comparison *comparison)
{
	double least = FEWEST_TESTABLE * MIN(comparison->noise.before_unit, comparison->noise.after_unit);
	size_t count = 1;
	for (size_t i = 0; i < comparison->tree.functions.count; i++) {
		double self =
			amount_of(&comparison->before, EXTENT_SELF, i) + amount_of(&comparison->after, EXTENT_SELF, i);
		double total =
			amount_of(&comparison->before, EXTENT_TOTAL, i) + amount_of(&comparison->after, EXTENT_TOTAL, i);
		count += (size_t)(self >= least) + (total >= least && total != self);
	}
	return count;
}

// An empty profile is a failed recording, and must not pass a gate as a great improvement. But a program
// may well end with nothing in use.
static bool is_empty(const struct side *side, bool by_share)
{
	bool may_be_zero =
		!by_share && side->profile->sample_count && measure_is_level(side->profile, side->measure);
	return side->measure->total < 0 || (side->measure->total == 0 && !may_be_zero);
}

bool comparison_weigh(struct comparison *comparison, const char *value, bool by_share, pc_error *error)
{
	struct side *before = &comparison->before, *after = &comparison->after;
	if (!choose_value(comparison, value, error))
		return false;
	const struct side *empty = is_empty(before, by_share) ? before : is_empty(after, by_share) ? after : NULL;
	if (empty)
		return fail(error, "%s has no %s to compare; record for longer", empty->path, empty->measure->name);

	add_side(comparison, before, after);
	add_side(comparison, after, before);
	call_weights_init(&before->weights, &comparison->tree, &before->mapping, before->measure->amounts);
	call_weights_init(&after->weights, &comparison->tree, &after->mapping, after->measure->amounts);
	before->scale = by_share ? (double)after->measure->total / (double)before->measure->total : 1;
	after->scale = 1;
	comparison->is_by_share = by_share;
	comparison->noise = (struct noise){sample_unit(before) * before->scale, sample_unit(after)};
	comparison->noise.threshold = noise_threshold(FALSE_ALARM_RISK, count_tests(comparison));
	return true;
}

void comparison_deinit(struct comparison *comparison)
{
	call_mapping_deinit(&comparison->before.mapping);
	call_mapping_deinit(&comparison->after.mapping);
	call_weights_deinit(&comparison->before.weights);
	call_weights_deinit(&comparison->after.weights);
	calltree_deinit(&comparison->tree);
	arena_deinit(&comparison->names);
}

static struct change change_of(const struct comparison *comparison, const char *name, double before,
                               double after)
{
	return (struct change){name, before, after, noise_is_exceeded(&comparison->noise, before, after)};
}

struct change comparison_overall(const struct comparison *comparison)
{
	return change_of(comparison, "the whole profile",
	                 (double)comparison->before.weights.sum * comparison->before.scale,
	                 (double)comparison->after.weights.sum);
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	if (a->is_real != b->is_real)
		return COMPARE(b->is_real, a->is_real);
	int order = COMPARE(b->rank, a->rank);
	return order ? order : strcmp(a->name, b->name);
}

void changes_init(struct changes *changes, const struct comparison *comparison, enum extent extent)
{
	*changes = (struct changes){0};
	for (size_t i = 0; i < comparison->tree.functions.count; i++) {
		double before = amount_of(&comparison->before, extent, i),
			   after = amount_of(&comparison->after, extent, i);
		if (before == 0 && after == 0)
			continue;
		const struct call_function *function = &comparison->tree.functions.items[i];
		vec_push(changes, change_of(comparison, function->name, before, after));
		vec_last(changes)->language = function->language;
	}
	// Each caller up to main shares a function's change in total. Weighing the change against the size
	// puts the function itself first.
	vec_each (change, changes) {
		double size = extent == EXTENT_SELF ? 1 : sqrt(fabs(change->before) + fabs(change->after));
		change->rank = fabs(change->after - change->before) / size;
	}
	vec_sort(changes, compare_changes);
}

void changes_deinit(struct changes *changes)
{
	vec_deinit(changes);
}
