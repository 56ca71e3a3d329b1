// Chooses what the call tree adds up.
#include "base/text.h"
#include "gecko.h"
#include "heap/values.h"

#define WEIGHT_ONE 1e6
#define SMALLEST_STEP (WEIGHT_ONE / 8)
#define PLENTY_OF_STEPS 1000
#define FEWEST_STEPS 100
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

// A wait is seldom a whole number of periods.
static bool has_fractional_samples(const struct weighting *weighting)
{
	return weighting->type == WEIGHT_SAMPLES && weighting->off_cpu;
}

unsigned weight_decimals(const struct weighting *weighting)
{
	return weighting->type == WEIGHT_TIME || has_fractional_samples(weighting) ? MS_DECIMALS : 0;
}

// The source view prints sums with every digit, and only whole numbers and halves of halves add up without
// noise. A profile too small for any such step keeps its exact weights.
static int64_t choose_step(const struct weighting *weighting, uint32_t sample_count)
{
	if (!weight_decimals(weighting))
		return 1;
	const pc_value_column *waits = weighting->weighs_waits ? weighting->off_cpu : NULL;
	double total = 0;
	for (uint32_t i = 0; i < sample_count; i++)
		total += fabs((double)weight_of_sample(weighting, i)) +
		         fabs((double)weight_of_wait(weighting, amount_of(waits, i)));
	double step = WEIGHT_ONE;
	while (step > SMALLEST_STEP && total < step * PLENTY_OF_STEPS)
		step /= 2;
	return total < step * FEWEST_STEPS ? 1 : (int64_t)step;
}

struct weighting weighting_choose(const pc_profile *profile)
{
	struct weighting weighting = {
		.shown = &profile->values[profile->default_value],
		.counts = find_column(profile, PC_VALUE_SAMPLES, "count"),
		.cpu = find_column(profile, PC_VALUE_CPU, "nanoseconds"),
		.off_cpu = find_column(profile, PC_VALUE_OFF_CPU, "nanoseconds"),
		.allocated = find_column(profile, HEAP_ALLOC_SPACE, "bytes"),
		.live = find_column(profile, HEAP_INUSE_SPACE, "bytes"),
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
	// Another time, such as the delay at locks, may hold the same waits already.
	weighting.weighs_waits = !weighting.shown || weighting.shown == counts || weighting.shown == cpu;
	weighting.step = choose_step(&weighting, profile->sample_count);
	return weighting;
}

struct weighting weighting_moved(struct weighting weighting, const pc_value_column *from,
                                 const pc_value_column *to)
{
	const pc_value_column **columns[] = {&weighting.shown,   &weighting.counts,    &weighting.cpu,
	                                     &weighting.off_cpu, &weighting.allocated, &weighting.live};
	for (size_t i = 0; i < COUNT_OF(columns); i++)
		if (*columns[i])
			*columns[i] = to + (*columns[i] - from);
	return weighting;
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

int64_t weight_rounded(const struct weighting *weighting, struct rounding *rounding, uint32_t stack,
                       int64_t weight)
{
	int64_t step = weighting->step, fraction = (weight % step + step) % step;
	if (!fraction || weight > INT64_MAX - step || weight < INT64_MIN + step)
		return weight;
	// Each stack starts with another remainder, evenly spread by the golden ratio. With equal ones, a
	// thousand slight stacks would all be rounded the same way.
	bool is_new = !map_find(&rounding->remainders, stack);
	struct map_slot *remainder = map_insert(&rounding->remainders, stack);
	if (is_new)
		remainder->number =
			(uint64_t)(fmod((double)rounding->remainders.count * 0.6180339887, 1) * (double)step);
	int64_t saved = (int64_t)remainder->number + fraction;
	remainder->number = (uint64_t)(saved % step);
	return weight - fraction + saved / step * step;
}
