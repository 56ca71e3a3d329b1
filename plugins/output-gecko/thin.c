// Systematic sampling in proportion to weight. Each thread saves up each value, and the sample that
// fills a quantum is kept with that quantum. So a long wait is never dropped and no stack is favoured.
#include "gecko.h"

struct savings {
	int64_t amount;
	uint32_t last_sample;
};

static int64_t wrapping_add(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a + (uint64_t)b);
}

static int64_t quantum_of(const pc_value_column *column, uint32_t sample_count, uint64_t factor)
{
	double sum = 0, count = 0;
	for (uint32_t i = 0; i < sample_count; i++) {
		sum += (double)column->amounts[i] * (column->amounts[i] < 0 ? -1 : 1);
		count += column->amounts[i] != 0;
	}
	return count > 0 ? (int64_t)MIN(sum / count * (double)factor, 1e18) : 1;
}

static int64_t *thin_column(const pc_profile *profile, const pc_value_column *column, uint64_t factor,
                            struct arena *arena)
{
	int64_t quantum = quantum_of(column, profile->sample_count, factor);
	int64_t *amounts = arena_alloc(arena, profile->sample_count, sizeof *amounts);
	AUTO_FREE struct savings *threads = NEW_ARRAY(struct savings, profile->thread_count);
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		if (!column->amounts[i])
			continue;
		struct savings *savings = &threads[profile->samples[i].thread];
		int64_t saved = wrapping_add(savings->amount, column->amounts[i]);
		*savings = (struct savings){saved % quantum, i};
		amounts[i] = saved - savings->amount;
	}
	for (struct savings *savings = threads; savings < threads + profile->thread_count; savings++)
		amounts[savings->last_sample] = wrapping_add(amounts[savings->last_sample], savings->amount);
	return amounts;
}

const pc_profile *profile_thinned(const pc_profile *profile, uint64_t factor, struct arena *arena)
{
	pc_profile *thinned = arena_copy(arena, profile, sizeof *profile);
	pc_value_column *values = arena_copy(arena, profile->values, profile->value_count * sizeof *values);
	int64_t **amounts = arena_alloc(arena, profile->value_count, sizeof *amounts);
	for (uint32_t value = 0; value < profile->value_count; value++)
		values[value].amounts = amounts[value] = thin_column(profile, &profile->values[value], factor, arena);

	pc_sample_row *samples = arena_alloc(arena, profile->sample_count, sizeof *samples);
	uint32_t kept = 0;
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		bool has_weight = false;
		for (uint32_t value = 0; value < profile->value_count; value++) {
			has_weight |= amounts[value][i] != 0;
			amounts[value][kept] = amounts[value][i];
		}
		samples[kept] = profile->samples[i];
		kept += has_weight;
	}
	thinned->values = values;
	thinned->samples = samples;
	thinned->sample_count = kept;
	return thinned;
}
