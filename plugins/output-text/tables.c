#include "report.h"

#include "base/text.h"
#include "calltree/locks.h"
#include "calltree/owners.h"
#include "calltree/waits.h"

enum {
	CALLEES_SHOWN = 10,
	CALLERS_SHOWN = 5,
	LINE_WIDTH = 400
};

void report_add_amount(const struct report *report, int64_t amount)
{
	buffer_format(report->out, "%6.1f%% %10s  ", percent_of((double)amount, (double)report->weights.sum),
	              amount_format(report->measure->unit, (double)amount).text);
}

void report_add_function(const struct report *report, uint32_t function)
{
	const struct call_function *row = &report->tree->functions.items[function];
	text_add_printable(report->out, row->name);
	const char *origin = row->language ? language_label(row->language) : row->module;
	if (origin) {
		buffer_add_text(report->out, "  (");
		text_add_printable(report->out, origin);
		buffer_add_char(report->out, ')');
	}
}

static void add_remainder(const struct report *report, const struct ranking *ranking, size_t shown)
{
	if (ranking->count > shown)
		buffer_format(report->out, "%20s... and %zu more\n", "", ranking->count - shown);
}

static void add_functions(const struct report *report, const char *order, const int64_t *amounts)
{
	SCOPED(ranking) ranking = {0};
	ranking_init(&ranking, amounts, report->tree->functions.count);
	buffer_format(report->out, "\nFunctions by %s\n%18s  %18s  function\n", order, "self", "total");
	size_t i = 0;
	for (size_t shown = 0; i < ranking.count && shown < report->top; i++) {
		uint32_t function = ranking.items[i].row;
		if (!report->weights.function_self[function] &&
		    function_is_wrapper(&(struct function){report->tree->functions.items[function].name}))
			continue;
		shown++;
		report_add_amount(report, report->weights.function_self[function]);
		report_add_amount(report, report->weights.function_total[function]);
		report_add_function(report, function);
		buffer_add_char(report->out, '\n');
	}
	add_remainder(report, &ranking, i);
}

void report_add_waits(const struct report *report)
{
	SCOPED(functions) functions;
	functions_init(&functions, report->profile);
	SCOPED(waits) waits;
	bool is_of_goroutines = text_equal(report->measure->name, GOROUTINE_WAIT);
	(is_of_goroutines ? waits_init_goroutines : waits_init)(&waits, &functions, report->measure->amounts);
	buffer_add_text(report->out, "\nWaits, by the program's own function\n");
	waits_add_table(report->out, &waits, &functions, report->top, LINE_WIDTH);
}

void report_add_locks(const struct report *report)
{
	if (!locks_are_recorded(report->profile))
		return;
	SCOPED(functions) functions;
	functions_init(&functions, report->profile);
	buffer_add_text(report->out, "\nLocks, with who waited and who held them\n");
	locks_add_table(report->out, &functions, report->top, CALLERS_SHOWN, LINE_WIDTH);
}

void report_add_tables(const struct report *report)
{
	add_functions(report, "self", report->weights.function_self);
	add_functions(report, "total", report->weights.function_total);
}

static void add_callers_of(const struct report *report, uint32_t callee)
{
	const struct calltree *tree = report->tree;
	AUTO_FREE int64_t *amounts = NEW_ARRAY(int64_t, tree->functions.count);
	for (size_t i = 1; i < tree->nodes.count; i++) {
		const struct call_node *node = &tree->nodes.items[i];
		if (node->function == callee && node->parent != CALL_ROOT)
			amount_add(&amounts[tree->nodes.items[node->parent].function], report->weights.node_self[i]);
	}
	SCOPED(ranking) callers = {0};
	ranking_init(&callers, amounts, tree->functions.count);
	for (size_t i = 0; i < MIN(callers.count, (size_t)CALLERS_SHOWN); i++) {
		report_add_amount(report, callers.items[i].amount);
		buffer_add_text(report->out, "  <- ");
		report_add_function(report, callers.items[i].row);
		buffer_add_char(report->out, '\n');
	}
	add_remainder(report, &callers, CALLERS_SHOWN);
}

void report_add_callers(const struct report *report)
{
	SCOPED(ranking) callees = {0};
	ranking_init(&callees, report->weights.function_self, report->tree->functions.count);
	buffer_format(report->out, "\nCallers\n%18s  function, and its self split by caller\n", "self");
	for (size_t i = 0; i < MIN(callees.count, MIN(report->top, (size_t)CALLEES_SHOWN)); i++) {
		report_add_amount(report, callees.items[i].amount);
		report_add_function(report, callees.items[i].row);
		buffer_add_char(report->out, '\n');
		add_callers_of(report, callees.items[i].row);
	}
}

// The row after the last module stands for none.
static void add_module_label(struct buffer *out, const pc_profile *profile, uint32_t module)
{
	buffer_add_text(out, module < profile->module_count ? profile->modules[module]->name : "[no module]");
}

static void add_breakdown(const struct report *report, const char *title, const int64_t *amounts,
                          size_t count, void (*add_label)(struct buffer *, const pc_profile *, uint32_t))
{
	SCOPED(ranking) ranking = {0};
	ranking_init(&ranking, amounts, count);
	buffer_format(report->out, "\n%s\n", title);
	for (size_t i = 0; i < MIN(ranking.count, report->top); i++) {
		SCOPED(buffer) label = {0};
		add_label(&label, report->profile, ranking.items[i].row);
		report_add_amount(report, ranking.items[i].amount);
		text_add_printable(report->out, buffer_text(&label));
		buffer_add_char(report->out, '\n');
	}
	add_remainder(report, &ranking, report->top);
}

void report_add_places(const struct report *report)
{
	const pc_profile *profile = report->profile;
	AUTO_FREE int64_t *threads = NEW_ARRAY(int64_t, profile->thread_count);
	AUTO_FREE int64_t *modules = NEW_ARRAY(int64_t, profile->module_count + 1);
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		const pc_sample_row *sample = &profile->samples[i];
		uint32_t module = profile->frames[profile->stacks[sample->stack].frame].module;
		amount_add(&threads[sample->thread], report->measure->amounts[i]);
		amount_add(&modules[MIN(module, profile->module_count)], report->measure->amounts[i]);
	}
	struct owner_table owners = {profile, report->measure, .most_rows = report->top, .width = LINE_WIDTH};
	owners_add_table(report->out, &owners, OWNER_SERVICE);
	owners_add_table(report->out, &owners, OWNER_PROGRAM);
	add_breakdown(report, "Threads", threads, profile->thread_count, thread_add_label);
	add_breakdown(report, "Modules", modules, profile->module_count + 1, add_module_label);
}
