// The weights that Instruments shows, rounded and in the user's locale: "4.93 s", "1,34 Kc", "-".
#pragma once

#include "base/common.h"

enum measure {
	MEASURE_NONE, // a bare number
	MEASURE_TIME,
	MEASURE_CYCLES,
	MEASURE_BYTES,
};

struct amount {
	enum measure measure;
	double value;    // in nanoseconds, cycles or bytes
	double rounding; // how far the true value may be from that
};

// Reads the start of a cell, where a percentage may follow. A bare number is in `default_unit`.
bool amount_parse(const char *cell, const char *default_unit, struct amount *amount);
