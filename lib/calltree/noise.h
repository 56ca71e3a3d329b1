// Whether two sampled amounts differ by more than chance would make them.
//
// A function's sample count is taken to be Poisson, which overstates the noise of a steady timer and
// so errs toward "no change". An amount made of samples that weigh `unit` each then has a variance of
// amount * unit. If nothing changed, the best estimate of the true amount pools both sides, and the
// variance of their difference comes to before * after_unit + after * before_unit.
#pragma once

#include "base/common.h"

struct noise {
	double before_unit, after_unit; // 0 for amounts that are exact
	double threshold;               // in standard deviations
};

// The threshold at which `test_count` comparisons raise any false alarm with probability `risk`.
double noise_threshold(double risk, size_t test_count);
// The smallest difference that counts, for amounts of this size.
double noise_margin(const struct noise *noise, double before, double after);
bool noise_is_exceeded(const struct noise *noise, double before, double after);
