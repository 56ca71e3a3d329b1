// Chooses what the call tree adds up.
#include "base/text.h"
#include "gecko.h"

#define WEIGHT_ONE 1e6
// Beyond this share of the CPU time, counting samples would give a wrong picture.
#define MAX_COUNTING_ERROR 0.03

static const pc_value_column *find_column(const pc_profile *profile, const char *name, const char *unit)
{
	for (uint32_t i = 0; i < profile->value_count; i++)
		if (text_equal(profile->values[i].name, name) && text_equal(profile->values[i].unit, unit))
			return &profile->values[i];
	return NULL;
}

static bool counts_stand_for_time(const struct weighting *weighting, uint32_t sample_count)
{
	double error_ns = 0;
	for (uint32_t i = 0; i < sample_count; i++) {
		double gap_ns = (double)weighting->cpu->amounts[i] -
		                (double)weighting->counts->amounts[i] * (double)weighting->interval_ns;
		error_ns += gap_ns < 0 ? -gap_ns : gap_ns;
	}
	return error_ns <= MAX_COUNTING_ERROR * (double)weighting->cpu->total;
}

struct weighting weighting_choose(const pc_profile *profile)
{
	struct weighting weighting = {
		.shown = &profile->values[profile->default_value],
		.counts = find_column(profile, PC_VALUE_SAMPLES, "count"),
		.cpu = find_column(profile, PC_VALUE_CPU, "nanoseconds"),
		.off_cpu = find_column(profile, PC_VALUE_OFF_CPU, "nanoseconds"),
		.interval_ns = profile->interval_ns,
	};
	const pc_value_column *counts = weighting.counts, *cpu = weighting.cpu;
	if (!weighting.interval_ns && counts && cpu && counts->total > 0 && cpu->total > 0)
		weighting.interval_ns = (uint64_t)(cpu->total / counts->total);
	if (!weighting.interval_ns)
		weighting.interval_ns = NS_PER_MS;

	if (weighting.shown == cpu && counts && counts_stand_for_time(&weighting, profile->sample_count))
		weighting.shown = counts;
	weighting.type = weighting.shown == counts                          ? WEIGHT_SAMPLES
	                 : text_equal(weighting.shown->unit, "nanoseconds") ? WEIGHT_TIME
	                                                                    : WEIGHT_OTHER;
	if (weighting.shown == weighting.off_cpu)
		weighting.shown = NULL;
	return weighting;
}

struct weighting weighting_moved(struct weighting weighting, const pc_value_column *from,
                                 const pc_value_column *to)
{
	const pc_value_column **columns[] = {&weighting.shown, &weighting.counts, &weighting.cpu,
	                                     &weighting.off_cpu};
	for (size_t i = 0; i < COUNT_OF(columns); i++)
		if (*columns[i])
			*columns[i] = to + (*columns[i] - from);
	return weighting;
}

// A wait is seldom a whole number of periods.
static bool has_fractional_samples(const struct weighting *weighting)
{
	return weighting->type == WEIGHT_SAMPLES && weighting->off_cpu;
}

unsigned weight_decimals(const struct weighting *weighting)
{
	return weighting->type == WEIGHT_TIME || has_fractional_samples(weighting) ? MS_DECIMALS : 0;
}

static int64_t fixed_weight(double periods)
{
	double limit = 1e18, weight = periods * WEIGHT_ONE;
	return (int64_t)MAX(MIN(weight + (weight < 0 ? -0.5 : 0.5), limit), -limit);
}

int64_t weight_of_sample(const struct weighting *weighting, uint32_t sample)
{
	int64_t amount = amount_of(weighting->shown, sample);
	return has_fractional_samples(weighting) ? fixed_weight((double)amount) : amount;
}

int64_t weight_of_wait(const struct weighting *weighting, int64_t duration_ns)
{
	if (weighting->type == WEIGHT_SAMPLES)
		return fixed_weight((double)duration_ns / (double)weighting->interval_ns);
	return weighting->type == WEIGHT_TIME ? duration_ns : 0;
}

bool needs_own_column(const struct gecko *gecko, const pc_value_column *column)
{
	const struct weighting *weighting = &gecko->weighting;
	if (weighting->type == WEIGHT_OTHER && (column == weighting->off_cpu || column == weighting->shown))
		return true;
	if (column == weighting->off_cpu)
		return false;
	return column != weighting->shown && !(column == weighting->cpu && gecko->has_timeline);
}
