#include "base/quantity.h"

#include "base/text.h"
#include "base/words.h"

bool quantity_parse_bool(const char *text, int64_t *number)
{
	static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
	for (size_t i = 0; i < COUNT_OF(words); i++) {
		if (names_match(text, words[i])) {
			*number = (int64_t)(i % 2);
			return true;
		}
	}
	return false;
}

struct unit {
	const char *name;
	uint64_t scale;
};

static const struct unit no_units[] = {{"", 1}, {0}};
static const struct unit time_units[] = {
	{"", NS_PER_SECOND},
	{"ns", 1},
	{"us", NS_PER_US},
	{"ms", NS_PER_MS},
	{"s", NS_PER_SECOND},
	{"sec", NS_PER_SECOND},
	{"m", 60 * NS_PER_SECOND},
	{"min", 60 * NS_PER_SECOND},
	{"h", 3600 * NS_PER_SECOND},
	{"d", 86400 * NS_PER_SECOND},
	{0},
};
static const struct unit size_units[] = {
	{"", 1},         {"b", 1},         {"k", 1 << 10}, {"kb", 1 << 10}, {"kib", 1 << 10}, {"m", 1 << 20},
	{"mb", 1 << 20}, {"mib", 1 << 20}, {"g", 1 << 30}, {"gb", 1 << 30}, {"gib", 1 << 30}, {0},
};

// Digits, an optional fraction, and one of the units.
static bool parse_quantity(const char *text, const struct unit *units, int64_t *number)
{
	bool negative = units == no_units && *text == '-';
	text += negative || *text == '+';
	uint64_t whole = 0;
	bool has_digits = text_read_number(&text, 10, &whole);
	double fraction = 0, place = 1;
	if (*text == '.')
		for (text++; *text >= '0' && *text <= '9'; text++, has_digits = true)
			fraction += (*text - '0') * (place /= 10);
	text += strspn(text, " ");
	// "1.000" could mean one or a thousand.
	if (!has_digits || (units == no_units && place < 1))
		return false;
	for (; units->name; units++) {
		if (names_match(text, units->name) && whole < INT64_MAX / units->scale) {
			int64_t amount =
				(int64_t)(whole * units->scale) + (int64_t)(fraction * (double)units->scale + 0.5);
			*number = negative ? -amount : amount;
			return true;
		}
	}
	return false;
}

bool quantity_parse_integer(const char *text, int64_t *number)
{
	return parse_quantity(text, no_units, number);
}

bool quantity_parse_duration(const char *text, int64_t *duration_ns)
{
	return parse_quantity(text, time_units, duration_ns);
}

bool quantity_parse_size(const char *text, int64_t *byte_count)
{
	return parse_quantity(text, size_units, byte_count);
}
