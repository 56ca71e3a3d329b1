#include "profile.h"
#include "symbols.h"
#include "totals.h"

enum {
	MOST_MODULE_NOTES = 4
};
static const double notable_percent = 1;

static void note_losses(struct window *window)
{
	vec_each (loss, &window->losses)
		window_add_note(window, "%" PRIu64 " sample%s lost: %s", loss->count,
		                loss->count == 1 ? " was" : "s were", loss->reason);
}

static void note_truncation(struct profile *profile, const pc_value_column *value)
{
	const pc_profile *table = &profile->table;
	AUTO_FREE bool *is_cut = NEW_ARRAY(bool, table->stack_count);
	for (size_t row = 0; row < table->stack_count; row++) {
		pc_stack_row stack = table->stacks[row];
		const pc_line_row *line = &table->lines[table->frames[stack.frame].first_line];
		is_cut[row] = stack.parent == PC_NO_ROW
		                  ? text_equal(table->functions[line->function].name, PC_TRUNCATED)
		                  : is_cut[stack.parent];
	}
	double cut = 0;
	for (size_t i = 0; i < table->sample_count; i++)
		cut += is_cut[table->samples[i].stack] ? (double)value->amounts[i] : 0;
	double percent = 100 * cut / (double)value->total;
	if (cut > 0)
		window_add_note(profile->window,
		                "%.*f%% of %s stop before their thread's entry point and have the root " PC_TRUNCATED
		                "; `profcore doctor` shows what would help",
		                percent < 0.1 ? 3 : 1, percent,
		                text_equal(value->name, PC_VALUE_OFF_CPU) ? "the waiting time's stacks"
		                                                          : "the stacks");
}

static void note_module(struct window *window, const pc_module *about, double percent, bool is_self)
{
	const char *where = is_self ? "the profile is in" : "the stacks pass through";
	if (!about) {
		window_add_note(window, "%.1f%% of %s code outside any known module", percent, where);
		return;
	}
	struct module *module = modules_intern(&window->app->modules, about);
	AUTO_FREE char *problem = symbols_problem(module);
	module_release(module);
	const char *remedy = about->kind == PC_MODULE_JIT
	                         ? "have its runtime write a map of the code (docs/languages.md)"
	                     : about->kind == PC_MODULE_KERNEL && !text_equal(about->format, "pe")
	                         ? "record as root, on the machine that runs this kernel"
	                         : "install its debug symbols, or give their folder with --symbol-dir";
	window_add_note(window, "%.1f%% of %s code of %s that has no symbols%s%s%s; %s", percent, where,
	                about->name, problem ? " (" : "", problem ? problem : "", problem ? ")" : "", remedy);
}

static void note_unnamed(struct profile *profile, const pc_value_column *value)
{
	// One group for each module's unnamed code, and a last one for code outside any.
	const pc_profile *table = &profile->table;
	AUTO_FREE uint32_t *groups = NEW_ARRAY(uint32_t, table->line_count);
	AUTO_FREE bool *has_names = NEW_ARRAY(bool, table->module_count + 1);
	for (const pc_frame_row *frame = table->frames; frame < table->frames + table->frame_count; frame++) {
		uint32_t module = MIN(frame->module, table->module_count);
		has_names[module] |= !(frame->flags & PC_FRAME_UNNAMED);
		for (uint32_t i = 0; i < frame->line_count; i++)
			groups[frame->first_line + i] = frame->flags & PC_FRAME_UNNAMED ? module : PC_NO_ROW;
	}
	AUTO_FREE struct total *totals = totals_create(table, value, groups, table->module_count + 1, false);
	size_t noted_count = 0;
	for (const struct total *total = totals; total <= totals + table->module_count; total++) {
		double self = 100 * total->self / (double)value->total,
			   all = 100 * total->total / (double)value->total;
		bool is_hot = self >= notable_percent, is_bare = all >= notable_percent && !has_names[total->group];
		if ((is_hot || is_bare) && noted_count++ < MOST_MODULE_NOTES)
			note_module(profile->window,
			            total->group < table->module_count ? table->modules[total->group] : NULL,
			            is_hot ? self : all, is_hot);
	}
	if (noted_count > MOST_MODULE_NOTES)
		window_add_note(profile->window, "modules that also lack symbols: %zu",
		                noted_count - MOST_MODULE_NOTES);
}

// An imported profile may bring the notes that this file made for it. After filters, merging or new
// symbols their figures no longer hold, and they are about to be made again.
static void drop_earlier_shares(struct window *window)
{
	static const char *const patterns[] = {"*% of * have the root " PC_TRUNCATED ";*",
	                                       "*% of * that has no symbols*", "*% of * outside any known module",
	                                       "modules that also lack symbols: *"};
	size_t kept_count = 0;
	vec_each (note, &window->notes) {
		bool is_ours = false;
		for (size_t i = 0; i < COUNT_OF(patterns); i++)
			is_ours |= text_matches(*note, patterns[i]);
		if (!is_ours)
			window->notes.items[kept_count++] = *note;
	}
	window->notes.count = kept_count;
}

void profile_add_notes(struct profile *profile)
{
	const pc_profile *table = &profile->table;
	drop_earlier_shares(profile->window);
	note_losses(profile->window);
	for (uint32_t i = 0; i < table->value_count; i++)
		if (table->values[i].total > 0 &&
		    (i == table->default_value || text_equal(table->values[i].name, PC_VALUE_OFF_CPU)))
			note_truncation(profile, &table->values[i]);
	if (table->values[table->default_value].total > 0)
		note_unnamed(profile, &table->values[table->default_value]);
	if (profile->was_emptied)
		window_add_note(profile->window, "%s", filter_advice(&profile->window->app->settings));
	if (mapped_file_shrank())
		window_add_note(profile->window,
		                "a binary shrank while it was being read, so some of its names may be missing");
}
