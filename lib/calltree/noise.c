#include "calltree/noise.h"

#include <math.h>

// Bonferroni's bound, which holds however the tests depend on each other.
double noise_threshold(double risk, size_t test_count)
{
	double low = 0, high = 10, tail = risk / (double)MAX(test_count, 1);
	while (high - low > 1e-6) {
		double middle = (low + high) / 2;
		if (erfc(middle / sqrt(2)) > tail)
			low = middle;
		else
			high = middle;
	}
	return high;
}

double noise_margin(const struct noise *noise, double before, double after)
{
	double deviation = sqrt(fabs(before) * noise->after_unit + fabs(after) * noise->before_unit);
	// Samples come whole, so one more or less proves nothing.
	return noise->threshold * deviation + MAX(noise->before_unit, noise->after_unit);
}

bool noise_is_exceeded(const struct noise *noise, double before, double after)
{
	return fabs(after - before) > noise_margin(noise, before, after);
}
