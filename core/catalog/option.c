#include "option.h"

#include "base/quantity.h"
#include "base/text.h"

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
		return quantity_parse_bool(text, number) || fail(error, "expected yes or no");
	case PC_OPTION_INTEGER:
		if (quantity_parse_integer(text, number))
			return check_bounds(option, *number, error);
		if (!(option->flags & OPTION_VALUE_OPTIONAL) || !quantity_parse_bool(text, number))
			return fail(error, "expected a whole number");
		*number *= option->maximum;
		return true;
	case PC_OPTION_DURATION:
		if (!quantity_parse_duration(text, number))
			return fail(error, "expected a time such as 10, 1.5s, 200ms or 5m");
		return check_bounds(option, *number, error);
	case PC_OPTION_SIZE:
		if (!quantity_parse_size(text, number))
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
