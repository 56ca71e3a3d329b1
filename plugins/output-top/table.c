#include "table.h"

#include "base/text.h"
#include "base/words.h"
#include "calltree/calltree.h"
#include "calltree/locks.h"
#include "calltree/measure.h"
#include "calltree/totals.h"
#include "calltree/waits.h"

struct maker {
	struct table *table;
	const struct question *question;
	const pc_profile *profile;
	size_t most_rows, width;
	struct functions functions;
	struct waits waits;    // if waiting time is shown
	pc_value_column value; // of the chosen threads, less those that only idled
	struct buffer line;
};

static bool is_wanted(const struct maker *maker, const char *name)
{
	const char *search = maker->question->search;
	return maker->table->rows.count < maker->most_rows && (!search || strcasestr(name, search));
}

// Starts a line with a share and an amount.
static void add_amount(struct maker *maker, double amount)
{
	buffer_format(&maker->line, "%7.1f%% %9s  ", percent_of(amount, (double)maker->value.total),
	              amount_format(maker->value.unit, amount).text);
}

static void end_row(struct maker *maker, struct place inside)
{
	vec_push(&maker->table->rows,
	         (struct row){arena_text(&maker->table->arena, buffer_text(&maker->line)), inside});
	buffer_cut(&maker->line, 0);
}

static struct place callers_of(const struct maker *maker, uint32_t row)
{
	const struct function *function = &maker->functions.items[row];
	struct arena *arena = &maker->table->arena;
	struct place place = maker->question->place;
	return (struct place){LIST_CALLERS, place.pid, place.tid, arena_text(arena, function->name),
	                      function->module ? arena_text(arena, function->module->name) : NULL};
}

static void end_function_row(struct maker *maker, uint32_t row)
{
	function_add_label(&maker->line, &maker->functions.items[row], maker->width - maker->line.size);
	end_row(maker, callers_of(maker, row));
}

static void list_functions(struct maker *maker)
{
	bool is_by_total = maker->question->is_by_total;
	size_t count = maker->functions.count;
	AUTO_FREE struct total *totals =
		totals_create(maker->profile, &maker->value, maker->functions.of_line, (uint32_t)count, false);
	if (is_by_total)
		totals_sort_by_total(totals, count);
	maker->table->subject = is_by_total ? "Functions by total" : "Functions by self";
	maker->table->heading = "    self               total            function";
	for (const struct total *total = totals; total < totals + count; total++) {
		const struct function *function = &maker->functions.items[total->group];
		bool is_dull = function_is_wrapper(function) && total->self == 0 && !maker->question->search;
		if (total->total == 0 || !is_wanted(maker, function->name) || is_dull)
			continue;
		add_amount(maker, total->self);
		add_amount(maker, total->total);
		end_function_row(maker, total->group);
	}
}

static void list_ranked_functions(struct maker *maker, const int64_t *amounts)
{
	SCOPED(ranking) ranking;
	ranking_init(&ranking, amounts, maker->functions.count);
	vec_each (function, &ranking) {
		if (is_wanted(maker, maker->functions.items[function->row].name)) {
			add_amount(maker, (double)function->amount);
			end_function_row(maker, function->row);
		}
	}
}

// Every lock is released in the same few functions of the C library.
static void list_holders(struct maker *maker)
{
	SCOPED(wait_finder) finder;
	wait_finder_init(&finder, &maker->functions);
	AUTO_FREE int64_t *amounts = NEW_ARRAY(int64_t, maker->functions.count);
	for (uint32_t i = 0; i < maker->profile->sample_count; i++)
		if (maker->value.amounts[i])
			amount_add(&amounts[wait_find(&finder, maker->profile->samples[i].stack).function],
			           maker->value.amounts[i]);
	maker->table->subject = "Holders of locks, by the program's own function";
	maker->table->heading = "   share      time  held by";
	list_ranked_functions(maker, amounts);
}

static void list_waits(struct maker *maker)
{
	maker->table->subject = "Waits, by the program's own function";
	maker->table->heading = maker->waits.is_of_goroutines
	                            ? "   share      time  kind       goroutines parked in"
	                            : "   share      time  kind       waiting in";
	vec_each (wait, &maker->waits.ranked) {
		if (!is_wanted(maker, maker->functions.items[wait->function].name))
			continue;
		add_amount(maker, (double)wait->amount);
		buffer_format(&maker->line, "%-9s  ", wait_kind_label(wait->kind));
		wait_add_label(&maker->line, &maker->functions, wait, maker->width - maker->line.size);
		end_row(maker, callers_of(maker, wait->function));
	}
}

// Of a recursion, the caller of the outermost call. NO_ROW if the stack lacks the function, or starts with
// it.
static uint32_t find_caller(const struct maker *maker, const bool *is_callee, uint32_t stack)
{
	uint32_t caller = NO_ROW;
	bool follows_callee = false;
	for (struct stack_walk walk = {&maker->functions, stack}; stack_walk_next(&walk);) {
		caller = is_callee[walk.function] ? NO_ROW : follows_callee ? walk.function : caller;
		follows_callee = is_callee[walk.function];
	}
	return caller;
}

static void list_callers(struct maker *maker)
{
	struct place place = maker->question->place;
	AUTO_FREE bool *is_callee = NEW_ARRAY(bool, maker->functions.count);
	vec_each (function, &maker->functions)
		is_callee[function - maker->functions.items] =
			text_equal(function->name, place.function) &&
			text_equal(function->module ? function->module->name : NULL, place.module);
	AUTO_FREE int64_t *amounts = NEW_ARRAY(int64_t, maker->functions.count);
	for (uint32_t i = 0; i < maker->profile->sample_count; i++) {
		uint32_t caller = maker->value.amounts[i]
		                      ? find_caller(maker, is_callee, maker->profile->samples[i].stack)
		                      : NO_ROW;
		if (caller != NO_ROW)
			amount_add(&amounts[caller], maker->value.amounts[i]);
	}
	maker->table->subject = arena_format(&maker->table->arena, "Callers of %s", place.function);
	maker->table->heading = "   share            caller";
	list_ranked_functions(maker, amounts);
}

static void list_tasks(struct maker *maker, bool is_threads)
{
	const pc_profile *profile = maker->profile;
	size_t count = is_threads ? profile->thread_count : profile->process_count;
	AUTO_FREE int64_t *amounts = NEW_ARRAY(int64_t, count);
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		uint32_t thread = profile->samples[i].thread;
		amount_add(&amounts[is_threads ? thread : profile->threads[thread].process], maker->value.amounts[i]);
	}
	maker->table->subject = is_threads ? "Threads" : "Processes";
	maker->table->heading = is_threads ? "   share            thread" : "   share            process";
	SCOPED(ranking) ranking;
	ranking_init(&ranking, amounts, count);
	vec_each (task, &ranking) {
		const pc_process_row *process =
			&profile->processes[is_threads ? profile->threads[task->row].process : task->row];
		SCOPED(buffer) label = {0};
		if (is_threads)
			thread_add_label(&label, profile, task->row);
		else
			buffer_format(&label, "%s (%" PRIu64 ")", process->name, process->pid);
		if (!is_wanted(maker, buffer_text(&label)))
			continue;
		add_amount(maker, (double)task->amount);
		text_add_shortened(&maker->line, buffer_text(&label), maker->width - maker->line.size);
		end_row(maker, (struct place){LIST_FUNCTIONS, process->pid,
		                              is_threads ? profile->threads[task->row].tid : 0});
	}
}

static bool is_waiting_time(const pc_value_column *value)
{
	return words_contain(PC_VALUE_OFF_CPU " " GOROUTINE_WAIT " " LOCK_DELAY, value->name);
}

static bool lists_waits(const struct question *question, const pc_value_column *value)
{
	return question->place.listing == LIST_FUNCTIONS && !question->is_by_total && is_waiting_time(value);
}

static void choose_samples(struct maker *maker, int64_t *amounts, const pc_value_column *value)
{
	const pc_profile *profile = maker->profile;
	struct place place = maker->question->place;
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		const pc_thread_row *thread = &profile->threads[profile->samples[i].thread];
		if ((!place.pid || profile->processes[thread->process].pid == place.pid) &&
		    (!place.tid || thread->tid == place.tid))
			amounts[i] = value->amounts[i];
	}
	if (text_equal(value->name, GOROUTINE_WAIT))
		waits_init_goroutines(&maker->waits, &maker->functions, amounts);
	else if (is_waiting_time(value))
		waits_init(&maker->waits, &maker->functions, amounts);
	maker->value = (pc_value_column){value->name, value->unit, amounts};
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		if (maker->waits.idle_thread_count && maker->waits.is_idle[profile->samples[i].thread])
			amounts[i] = 0;
		amount_add(&maker->value.total, amounts[i]);
	}
	if (maker->waits.is_of_goroutines && lists_waits(maker->question, value))
		maker->value.total = maker->waits.ranked.amount;
}

static const char *keep_printable(struct maker *maker, struct buffer *text)
{
	SCOPED(buffer) safe = {0};
	text_add_shortened(&safe, buffer_text(text), maker->width);
	buffer_cut(text, 0);
	return arena_text(&maker->table->arena, buffer_text(&safe));
}

static void add_captions(struct maker *maker)
{
	struct table *table = maker->table;
	const struct question *question = maker->question;
	struct buffer *text = &maker->line;
	buffer_format(text, "%s: %s in %s", measure_label(&maker->value),
	              amount_format(maker->value.unit, (double)maker->value.total).text,
	              amount_format("nanoseconds", (double)maker->profile->duration_ns).text);
	if (maker->profile->lost_count)
		buffer_format(text, ", %" PRIu64 " samples lost", maker->profile->lost_count);
	buffer_format(text, " (%s)", maker->profile->title);
	table->totals = keep_printable(maker, text);
	buffer_add_text(text, table->subject);
	if (question->place.pid)
		buffer_format(text, ", in %s %" PRIu64, question->place.tid ? "thread" : "process",
		              question->place.tid ? question->place.tid : question->place.pid);
	if (question->search)
		buffer_format(text, ", with \"%s\"", question->search);
	table->subject = keep_printable(maker, text);
	waits_add_idle_line(text, &maker->waits, &maker->functions, maker->width);
	table->footer = text->size ? arena_text(&table->arena, text->data) : NULL;
}

void table_init(struct table *table, const pc_profile *profile, const struct question *question,
                size_t most_rows, size_t width)
{
	*table = (struct table){0};
	struct maker maker = {table, question, profile, most_rows, width};
	const pc_value_column *value = question->value ? measure_find(profile, question->value) : NULL;
	AUTO_FREE int64_t *amounts = NEW_ARRAY(int64_t, profile->sample_count);
	functions_init(&maker.functions, profile);
	choose_samples(&maker, amounts, value ? value : &profile->values[profile->default_value]);
	enum listing listing = question->place.listing;
	if (listing == LIST_CALLERS)
		list_callers(&maker);
	else if (listing != LIST_FUNCTIONS)
		list_tasks(&maker, listing == LIST_THREADS);
	else if (lists_waits(question, &maker.value))
		list_waits(&maker);
	else if (text_equal(maker.value.name, LOCK_DELAY_CAUSED) && !question->is_by_total)
		list_holders(&maker);
	else
		list_functions(&maker);
	add_captions(&maker);
	waits_deinit(&maker.waits);
	functions_deinit(&maker.functions);
	buffer_deinit(&maker.line);
}

void table_deinit(struct table *table)
{
	vec_deinit(&table->rows);
	arena_deinit(&table->arena);
}
