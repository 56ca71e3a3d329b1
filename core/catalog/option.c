#include "option.h"

#include "base/text.h"

static bool parse_bool(const char *text, int64_t *number)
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

static bool check_bounds(const pc_option *option, int64_t number, pc_error *error)
{
	bool too_small = number < option->minimum;
	bool too_large = option->maximum > option->minimum && number > option->maximum;
	if ((!option->minimum && !option->maximum) || (!too_small && !too_large))
		return true;
	SCOPED(buffer) bound = {0};
	if (option->type == PC_OPTION_DURATION)
		text_add_duration(&bound, (double)(too_small ? option->minimum : option->maximum));
	else
		buffer_format(&bound, "%" PRId64, too_small ? option->minimum : option->maximum);
	return fail(error, "expected at %s %s", too_small ? "least" : "most", buffer_text(&bound));
}

bool option_parse(const pc_option *option, const char *text, int64_t *number, pc_error *error)
{
	*number = 0;
	switch (option->type) {
	case PC_OPTION_BOOL:
		return parse_bool(text, number) || fail(error, "expected yes or no");
	case PC_OPTION_INTEGER:
		if (parse_quantity(text, no_units, number))
			return check_bounds(option, *number, error);
		if (!(option->flags & OPTION_VALUE_OPTIONAL) || !parse_bool(text, number))
			return fail(error, "expected a whole number");
		*number *= option->maximum;
		return true;
	case PC_OPTION_DURATION:
		if (!parse_quantity(text, time_units, number))
			return fail(error, "expected a time such as 10, 1.5s, 200ms or 5m");
		return check_bounds(option, *number, error);
	case PC_OPTION_SIZE:
		if (!parse_quantity(text, size_units, number))
			return fail(error, "expected a size such as 512, 64K or 10MB");
		return check_bounds(option, *number, error);
	default:
		return !option->choices || words_contain(option->choices, text) ||
		       fail(error, "expected one of: %s", option->choices);
	}
}

const char *option_placeholder(const pc_option *option)
{
	static const char *const by_type[] = {"TEXT", "PATH", "", "N", "TIME", "SIZE"};
	return option->choices ? "CHOICE" : by_type[option->type < COUNT_OF(by_type) ? option->type : 0];
}
