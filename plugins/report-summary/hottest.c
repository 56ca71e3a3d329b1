#include "hottest.h"

#include "calltree/totals.h"

enum {
	FIGURES_WIDTH = 18
};

struct table {
	struct buffer *out;
	const struct functions *functions;
	const pc_value_column *value;
	size_t width;
	const uint32_t *groups; // for each line, its function, or PC_NO_ROW if it is not listed
	struct total *totals;   // heaviest self first
};

static void table_deinit(struct table *table)
{
	free(table->totals);
}

static void add_row(const struct table *table, const struct total *total)
{
	double whole = (double)table->value->total;
	buffer_format(table->out, " %6.1f%% %6.1f%%  ", 100 * total->self / whole, 100 * total->total / whole);
	function_add_label(table->out, &table->functions->items[total->group], table->width - FIGURES_WIDTH);
	buffer_add_char(table->out, '\n');
}

// For each function, a callee that has all its total and no more, or PC_NO_ROW.
static uint32_t *find_equal_callees(const struct table *table)
{
	const pc_profile *profile = table->functions->profile;
	AUTO_FREE double *totals = NEW_ARRAY(double, table->functions->count);
	uint32_t *callees = NEW_ARRAY(uint32_t, table->functions->count);
	for (size_t i = 0; i < table->functions->count; i++) {
		totals[table->totals[i].group] = table->totals[i].total;
		callees[i] = PC_NO_ROW;
	}
	AUTO_FREE uint32_t *leaves = NEW_ARRAY(uint32_t, profile->stack_count);
	for (uint32_t row = 0; row < profile->stack_count; row++) {
		pc_stack_row stack = profile->stacks[row];
		const pc_frame_row *frame = &profile->frames[stack.frame];
		uint32_t caller = stack.parent == PC_NO_ROW ? PC_NO_ROW : leaves[stack.parent];
		for (uint32_t line = frame->first_line; line < frame->first_line + frame->line_count; line++) {
			uint32_t callee = table->groups[line];
			if (callee == PC_NO_ROW)
				continue;
			if (caller != PC_NO_ROW && caller != callee && callees[callee] != caller &&
			    MIN(totals[caller], totals[callee]) >= 0.95 * MAX(totals[caller], totals[callee]))
				callees[caller] = callee;
			caller = callee;
		}
		leaves[row] = caller;
	}
	return callees;
}

// Of a chain of functions with one total, only the innermost tells anything, and the innermost that is the
// program's own. Nor does a function that is in every stack.
static bool is_telling_caller(const struct table *table, const struct total *total, uint32_t equal_callee)
{
	const struct function *functions = table->functions->items, *function = &functions[total->group];
	if (function_is_wrapper(function))
		return false;
	if (equal_callee == PC_NO_ROW)
		return total->total < 0.98 * (double)table->value->total;
	return function_role(function) == ROLE_PROGRAM && function_role(&functions[equal_callee]) != ROLE_PROGRAM;
}

static void add_table(const struct table *table, const char *heading, size_t most_rows)
{
	struct total *totals = table->totals;
	double whole = (double)table->value->total;
	size_t count = table->functions->count, shown = 0;
	buffer_format(table->out, "\n    self   total  %s\n", heading);
	for (; shown < MIN(count, most_rows) && (!shown || totals[shown].self >= whole / 200); shown++)
		add_row(table, &totals[shown]);
	if (shown == most_rows)
		return;
	// Where a few leaves take all the time, their callers tell the rest.
	AUTO_FREE uint32_t *equal_callees = find_equal_callees(table);
	totals_sort_by_total(totals + shown, count - shown);
	for (size_t i = shown; i < count && shown < most_rows && totals[i].total >= whole / 50; i++) {
		if (is_telling_caller(table, &totals[i], equal_callees[totals[i].group])) {
			add_row(table, &totals[i]);
			shown++;
		}
	}
}

// A script function's self includes the native code that it calls. Returns whether there was such a table.
static bool add_scripts(struct table table, size_t most_rows)
{
	const struct functions *functions = table.functions;
	bool has_scripts = false;
	vec_each (function, functions)
		has_scripts |= function->language != NULL;
	if (!has_scripts)
		return false;
	AUTO_FREE uint32_t *groups = NEW_ARRAY(uint32_t, functions->profile->line_count);
	for (uint32_t i = 0; i < functions->profile->line_count; i++)
		groups[i] = functions->items[functions->of_line[i]].language ? functions->of_line[i] : PC_NO_ROW;
	AUTO_FREE struct total *totals =
		totals_create(functions->profile, table.value, groups, (uint32_t)functions->count, true);
	double in_scripts = 0;
	for (size_t i = 0; i < functions->count; i++)
		in_scripts += totals[i].self;
	if (in_scripts < (double)table.value->total / 10)
		return false;
	table.groups = groups;
	table.totals = totals;
	add_table(&table, "script function, with the native code that it calls", most_rows);
	return true;
}

static void add_native_leaves(const struct table *table, size_t most_rows)
{
	size_t shown = 0;
	for (const struct total *total = table->totals; total < table->totals + table->functions->count;
	     total++) {
		if (shown == most_rows || total->self < (double)table->value->total / 50)
			break;
		if (table->functions->items[total->group].language)
			continue;
		if (!shown++)
			buffer_add_text(table->out, "\n    self   total  native function\n");
		add_row(table, total);
	}
}

void hottest_add_tables(struct buffer *out, const struct functions *functions, const pc_value_column *value,
                        size_t most_rows, size_t width)
{
	if (value->total <= 0)
		return;
	SCOPED(table) table = {
		out,
		functions,
		value,
		width,
		functions->of_line,
		totals_create(functions->profile, value, functions->of_line, (uint32_t)functions->count, false)};
	if (add_scripts(table, most_rows))
		add_native_leaves(&table, most_rows / 2);
	else
		add_table(&table, "function", most_rows);
}
