#include "amount.h"

#include "lines/scan.h"

static const struct unit {
	const char *name;
	enum measure measure;
	double size;
} UNITS[] = {
	{"ns", MEASURE_TIME, 1},        {"us", MEASURE_TIME, 1e3},      {"\u00b5s", MEASURE_TIME, 1e3},
	{"\u03bcs", MEASURE_TIME, 1e3}, {"ms", MEASURE_TIME, 1e6},      {"s", MEASURE_TIME, 1e9},
	{"min", MEASURE_TIME, 60e9},    {"h", MEASURE_TIME, 3600e9},    {"hr", MEASURE_TIME, 3600e9},
	{"cycle", MEASURE_CYCLES, 1},   {"cycles", MEASURE_CYCLES, 1},  {"Kc", MEASURE_CYCLES, 1e3},
	{"Mc", MEASURE_CYCLES, 1e6},    {"Gc", MEASURE_CYCLES, 1e9},    {"Tc", MEASURE_CYCLES, 1e12},
	{"Byte", MEASURE_BYTES, 1},     {"Bytes", MEASURE_BYTES, 1},    {"bytes", MEASURE_BYTES, 1},
	{"KB", MEASURE_BYTES, 0x1p10},  {"KiB", MEASURE_BYTES, 0x1p10}, {"MB", MEASURE_BYTES, 0x1p20},
	{"MiB", MEASURE_BYTES, 0x1p20}, {"GB", MEASURE_BYTES, 0x1p30},  {"GiB", MEASURE_BYTES, 0x1p30},
	{"k", MEASURE_NONE, 1e3},       {"K", MEASURE_NONE, 1e3},       {"M", MEASURE_NONE, 1e6},
	{"G", MEASURE_NONE, 1e9},       {"T", MEASURE_NONE, 1e12},      {"", MEASURE_NONE, 1},
};

static bool scan_space(const char **text)
{
	return scan_literal(text, " ") || scan_literal(text, "\u2007") || scan_literal(text, "\u202f");
}

// No weight has three decimals, so a mark before exactly three digits separates thousands.
static bool scan_thousands_mark(const char **text)
{
	const char *after = *text;
	if (!scan_literal(&after, ",") && !scan_literal(&after, ".") && !scan_literal(&after, "'") &&
	    !scan_literal(&after, "\u2019") && !scan_literal(&after, " ") && !scan_literal(&after, "\u202f"))
		return false;
	if (strspn(after, SCAN_DIGITS) != 3)
		return false;
	*text = after;
	return true;
}

static const struct unit *find_unit(const char *text)
{
	for (size_t i = 0; i < COUNT_OF(UNITS); i++) {
		const char *after = text_after(text, UNITS[i].name);
		if (after &&
		    (!*after || scan_is_digit(*after) || *after == '\t' || *after == ')' || scan_space(&after)))
			return &UNITS[i];
	}
	return NULL;
}

bool amount_parse(const char *cell, const char *default_unit, struct amount *amount)
{
	*amount = (struct amount){0};
	while (scan_space(&cell))
		;
	if (*cell == '-' || *cell == '\t')
		return !scan_is_digit(cell[1]);
	if (!scan_is_digit(*cell))
		return false;
	double place = 1;
	for (; scan_is_digit(*cell) || scan_thousands_mark(&cell); cell++)
		amount->value = amount->value * 10 + (*cell - '0');
	if (*cell == '.' || *cell == ',')
		for (cell++; scan_is_digit(*cell); cell++) {
			place /= 10;
			amount->value += place * (*cell - '0');
		}
	while (scan_space(&cell))
		;
	const struct unit *unit = find_unit(cell);
	if (unit && !*unit->name)
		unit = find_unit(default_unit);
	if (!unit)
		return false;
	amount->measure = unit->measure;
	amount->value *= unit->size;
	amount->rounding = place * unit->size;
	return true;
}
