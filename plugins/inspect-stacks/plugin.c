// Notes how much of a profile has stacks that were cut or code without names, and whose scripts are missing.
#include "base/text.h"
#include "calltree/totals.h"
#include "scripts.h"
#include <profcore/profcore.h>
#include <profcore/runtime.h>

// The kind of a backend's note that says why stacks were cut, with the remedy.
#define NOTE_CUT_CAUSE "cut-cause"
#define NOTE_UNREAD_RUNTIME "unread-runtime"

enum {
	MOST_MODULE_NOTES = 4
};
static const double notable_percent = 1;

struct inspection {
	const pc_host *host;
	const pc_profile *profile;
	pc_note_fn *add;
	void *context;
};

PRINTF_LIKE(3, 4)
static void note(const struct inspection *inspection, const char *kind, const char *format, ...)
{
	SCOPED(buffer) text = {0};
	va_list arguments;
	va_start(arguments, format);
	buffer_vformat(&text, format, arguments);
	va_end(arguments);
	inspection->add(inspection->context, kind, buffer_text(&text));
}

static bool has_note(const struct inspection *inspection, const char *kind)
{
	for (uint32_t i = 0; i < inspection->profile->note_count; i++)
		if (text_equal(pc_note_kind(inspection->profile, i), kind))
			return true;
	return false;
}

// Such a note has the one remedy for that runtime's code, and general advice would mislead.
static bool lacks_script_frames(const struct inspection *inspection)
{
	return has_note(inspection, PC_NOTE_RUNTIME) || has_note(inspection, NOTE_UNREAD_RUNTIME);
}

static bool has_script_frames(const pc_profile *profile)
{
	for (uint32_t frame = 0; frame < profile->frame_count; frame++)
		if (pc_frame_language(profile, frame))
			return true;
	return false;
}

static void note_unread_runtimes(const struct inspection *inspection, const pc_value_column *value)
{
	const pc_profile *table = inspection->profile;
	AUTO_FREE bool *is_unread = NEW_ARRAY(bool, table->module_count);
	bool has_any = false;
	for (uint32_t i = 0; i < table->module_count; i++) {
		const struct interpreter *interpreter = interpreter_of(table->modules[i]);
		has_any |= is_unread[i] = interpreter && interpreter->missing;
	}
	// A third party's plugin may have read it.
	if (!has_any || has_script_frames(table))
		return;
	AUTO_FREE uint32_t *groups = NEW_ARRAY(uint32_t, table->line_count);
	for (const pc_frame_row *frame = table->frames; frame < table->frames + table->frame_count; frame++)
		for (uint32_t i = 0; i < frame->line_count; i++)
			groups[frame->first_line + i] =
				frame->module < table->module_count && is_unread[frame->module] ? frame->module : PC_NO_ROW;
	AUTO_FREE struct total *totals = totals_create(table, value, groups, table->module_count, false);
	for (const struct total *total = totals; total < totals + table->module_count; total++)
		if (total->total > 0)
			note(inspection, NOTE_UNREAD_RUNTIME, "%s",
			     interpreter_of(table->modules[total->group])->missing);
}

static void note_truncation(const struct inspection *inspection, const pc_value_column *value)
{
	const pc_profile *table = inspection->profile;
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
		note(inspection, PC_NOTE_TRUNCATED,
		     "%s%.*f%% of %s stop before their thread's entry point and have the root " PC_TRUNCATED "%s",
		     percent < 0.001 ? "under " : "", percent < 0.1 ? 3 : 1, MAX(percent, 0.001),
		     text_equal(value->name, PC_VALUE_OFF_CPU) ? "the waiting time's stacks" : "the stacks",
		     has_note(inspection, NOTE_CUT_CAUSE) || lacks_script_frames(inspection)
		         ? ""
		         : "; `profcore doctor` shows what would help");
}

static void note_module(const struct inspection *inspection, const pc_module *about, double percent,
                        bool is_self)
{
	const char *where = is_self ? "the profile is in" : "the stacks pass through";
	if (!about) {
		note(inspection, PC_NOTE_UNNAMED, "%.1f%% of %s code outside any known module", percent, where);
		return;
	}
	if (about->kind == PC_MODULE_JIT &&
	    (lacks_script_frames(inspection) || has_script_frames(inspection->profile))) {
		note(inspection, PC_NOTE_UNNAMED, "%.1f%% of %s generated code that has no names", percent, where);
		return;
	}
	const pc_symbol_service *symbols = pc_service(inspection->host, PC_SYMBOL_SERVICE);
	pc_error reason;
	const char *problem = symbols->find_problem(inspection->host, about, &reason) ? reason.message : NULL;
	const char *remedy = about->kind == PC_MODULE_JIT
	                         ? "have its runtime write a map of the code (docs/languages.md)"
	                     : about->kind == PC_MODULE_KERNEL && !text_equal(about->format, "pe")
	                         ? "record as root, on the machine that runs this kernel"
	                         : "install its debug symbols, or give their folder with --symbol-dir";
	note(inspection, PC_NOTE_UNNAMED, "%.1f%% of %s code of %s that has no symbols%s%s%s; %s", percent, where,
	     about->name, problem ? " (" : "", problem ? problem : "", problem ? ")" : "", remedy);
}

static void note_unnamed(const struct inspection *inspection, const pc_value_column *value)
{
	// One group for each module's unnamed code, and a last one for code outside any.
	const pc_profile *table = inspection->profile;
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
	bool is_about_scripts = has_script_frames(table) || lacks_script_frames(inspection);
	for (const struct total *total = totals; total <= totals + table->module_count; total++) {
		double self = 100 * total->self / (double)value->total,
			   all = 100 * total->total / (double)value->total;
		bool is_hot = self >= notable_percent, is_bare = all >= notable_percent && !has_names[total->group];
		const pc_module *module = total->group < table->module_count ? table->modules[total->group] : NULL;
		// An interpreter's own symbols would tell nothing of its scripts.
		if ((is_hot || is_bare) && !(is_about_scripts && interpreter_of(module)) &&
		    noted_count++ < MOST_MODULE_NOTES)
			note_module(inspection, module, is_hot ? self : all, is_hot);
	}
	if (noted_count > MOST_MODULE_NOTES)
		note(inspection, PC_NOTE_UNNAMED, "modules that also lack symbols: %zu",
		     noted_count - MOST_MODULE_NOTES);
}

static void inspect(void *host, const pc_profile *profile, pc_note_fn *add, void *context)
{
	struct inspection inspection = {host, profile, add, context};
	if (profile->values[profile->default_value].total > 0)
		note_unread_runtimes(&inspection, &profile->values[profile->default_value]);
	for (uint32_t i = 0; i < profile->value_count; i++)
		if (profile->values[i].total > 0 &&
		    (i == profile->default_value || text_equal(profile->values[i].name, PC_VALUE_OFF_CPU)))
			note_truncation(&inspection, &profile->values[i]);
	if (profile->values[profile->default_value].total > 0)
		note_unnamed(&inspection, &profile->values[profile->default_value]);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_inspector inspector = {
		sizeof inspector, .kinds = PC_NOTE_TRUNCATED " " PC_NOTE_UNNAMED " " NOTE_UNREAD_RUNTIME,
		.inspect = inspect};
	static const pc_interface interfaces[] = {{PC_INSPECTOR, &inspector}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "inspect-stacks",
		.summary = "Notes how many stacks were cut, and how much code has no names",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
	};
	return &plugin;
}
