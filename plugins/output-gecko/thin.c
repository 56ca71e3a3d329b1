// Systematic sampling in proportion to weight. Each thread saves up each value, and the sample that
// fills a quantum is kept with that quantum. So a long wait is never dropped and no stack is favoured.
#include "gecko.h"

// These save apart, so that a freed block's bytes never go to a live one.
enum group {
	GROUP_PLAIN,
	GROUP_FREED,
	GROUP_LIVE,
	GROUP_OLDER, // live since before the profile began
	GROUP_COUNT
};

struct savings {
	int64_t amount;
	uint32_t last_sample;
};

static int64_t wrapping_add(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a + (uint64_t)b);
}

static enum group group_of(const pc_profile *profile, const struct weighting *weighting, uint32_t sample)
{
	return !is_block(profile, weighting, sample)     ? GROUP_PLAIN
	       : !amount_of(weighting->live, sample)     ? GROUP_FREED
	       : amount_of(weighting->allocated, sample) ? GROUP_LIVE
	                                                 : GROUP_OLDER;
}

static int64_t quantum_of(const pc_value_column *column, const struct rows *samples, uint64_t factor)
{
	double sum = 0, count = 0;
	vec_each (i, samples) {
		sum += (double)column->amounts[*i] * (column->amounts[*i] < 0 ? -1 : 1);
		count += column->amounts[*i] != 0;
	}
	return count > 0 && factor > 1 ? (int64_t)MIN(sum / count * (double)factor, 1e18) : 1;
}

static void thin_group(const pc_profile *profile, const pc_value_column *column, const struct rows *samples,
                       uint64_t factor, int64_t *amounts)
{
	int64_t quantum = quantum_of(column, samples, factor);
	AUTO_FREE struct savings *threads = NEW_ARRAY(struct savings, profile->thread_count);
	vec_each (i, samples) {
		if (!column->amounts[*i])
			continue;
		struct savings *savings = &threads[profile->samples[*i].thread];
		int64_t saved = wrapping_add(savings->amount, column->amounts[*i]);
		*savings = (struct savings){saved % quantum, *i};
		amounts[*i] = saved - savings->amount;
	}
	for (struct savings *savings = threads; savings < threads + profile->thread_count; savings++)
		amounts[savings->last_sample] = wrapping_add(amounts[savings->last_sample], savings->amount);
}

// By value. The largest group is thinned by `factor`, and no other further than to the same size.
static int64_t **thin_values(const pc_profile *profile, const struct weighting *weighting, uint64_t factor,
                             struct arena *arena)
{
	struct rows groups[GROUP_COUNT] = {0};
	size_t largest = 1;
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		struct rows *group = &groups[group_of(profile, weighting, i)];
		vec_push(group, i);
		largest = MAX(largest, group->count);
	}
	int64_t **amounts = arena_alloc(arena, profile->value_count, sizeof *amounts);
	for (uint32_t value = 0; value < profile->value_count; value++)
		amounts[value] = arena_alloc(arena, profile->sample_count, sizeof **amounts);
	for (struct rows *group = groups; group < groups + GROUP_COUNT; group++) {
		uint64_t own_factor = (uint64_t)((double)factor * ((double)group->count / (double)largest));
		for (uint32_t value = 0; group->count && value < profile->value_count; value++)
			thin_group(profile, &profile->values[value], group, own_factor, amounts[value]);
		vec_deinit(group);
	}
	return amounts;
}

const pc_profile *profile_thinned(const pc_profile *profile, const struct weighting *weighting,
                                  uint64_t factor, struct arena *arena)
{
	pc_profile *thinned = arena_copy(arena, profile, sizeof *profile);
	pc_value_column *values = arena_copy(arena, profile->values, profile->value_count * sizeof *values);
	int64_t **amounts = thin_values(profile, weighting, factor, arena);
	for (uint32_t value = 0; value < profile->value_count; value++)
		values[value].amounts = amounts[value];

	pc_sample_row *samples = arena_alloc(arena, profile->sample_count, sizeof *samples);
	int64_t *addresses = arena_alloc(arena, profile->sample_count, sizeof *addresses);
	int64_t *held_ns = arena_alloc(arena, profile->sample_count, sizeof *held_ns);
	uint32_t kept = 0;
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		bool has_weight = false;
		for (uint32_t value = 0; value < profile->value_count; value++) {
			has_weight |= amounts[value][i] != 0;
			amounts[value][kept] = amounts[value][i];
		}
		samples[kept] = profile->samples[i];
		addresses[kept] = (int64_t)pc_held_address(profile, i);
		held_ns[kept] = (int64_t)pc_held_ns(profile, i);
		kept += has_weight;
	}
	thinned->values = values;
	thinned->samples = samples;
	thinned->sample_held_addresses = addresses;
	thinned->sample_held_ns = held_ns;
	thinned->sample_count = kept;
	return thinned;
}
