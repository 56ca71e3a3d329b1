// What a run found: the totals and the hottest functions.
#include "base/hash.h"
#include "base/text.h"
#include "calltree/totals.h"
#include <profcore/profcore.h>

enum {
	HOTTEST_COUNT = 10,
	WAITING_COUNT = 5,
	FIGURES_WIDTH = 18,
	PLAIN_WIDTH = 160
};

static void add_count(struct buffer *out, int64_t count, const char *one, const char *many)
{
	buffer_format(out, "%" PRId64 " ", count);
	text_add_printable(out, count == 1 ? one : many);
}

static void add_amount(struct buffer *out, const pc_value_column *value)
{
	if (text_equal(value->unit, "nanoseconds")) {
		text_add_duration(out, (double)value->total);
		buffer_add_char(out, ' ');
		text_add_printable(out, text_equal(value->name, PC_VALUE_CPU)       ? "on CPU"
		                        : text_equal(value->name, PC_VALUE_OFF_CPU) ? "off CPU"
		                                                                    : value->name);
		return;
	}
	bool is_count = text_equal(value->unit, "count");
	AUTO_FREE char *what =
		is_count ? text_copy(value->name) : text_format("%s of %s", value->unit, value->name);
	add_count(out, value->total, text_equal(what, PC_VALUE_SAMPLES) ? "sample" : what, what);
}

static void add_headline(struct buffer *out, const pc_profile *profile)
{
	buffer_add_text(out, "profcore: ");
	for (size_t i = 0; i < profile->value_count; i++) {
		add_amount(out, &profile->values[i]);
		buffer_add_text(out, ", ");
	}
	add_count(out, profile->thread_count, "thread", "threads");
	if (profile->process_count > 1) {
		buffer_add_text(out, " in ");
		add_count(out, profile->process_count, "process", "processes");
	}
	if (profile->duration_ns) {
		buffer_add_text(out, ", over ");
		text_add_duration(out, (double)profile->duration_ns);
	}
	for (size_t i = 0; i < profile->metadata_count; i++) {
		if (text_equal(profile->metadata[i].key, PC_META_METHOD)) {
			buffer_add_text(out, " (");
			text_add_printable(out, profile->metadata[i].value);
			buffer_add_char(out, ')');
		}
	}
	buffer_add_char(out, '\n');
}

static void add_shortened(struct buffer *out, const char *text, size_t width)
{
	size_t start = out->size;
	text_add_printable(out, text);
	if (out->size - start <= width)
		return;
	size_t end = start + width - 3;
	while ((out->data[end] & 0xc0) == 0x80)
		end--;
	buffer_cut(out, end);
	buffer_add_text(out, "...");
}

// Functions that differ only in their source file count as one. Every wait ends in the same few kernel
// functions, so waits go to the last frame outside the kernel.
static uint32_t *group_lines(const pc_profile *profile, bool is_waiting)
{
	struct map firsts = {0};
	uint32_t *groups = NEW_ARRAY(uint32_t, profile->line_count);
	for (const pc_frame_row *frame = profile->frames; frame < profile->frames + profile->frame_count;
	     frame++) {
		for (uint32_t line = frame->first_line; line < frame->first_line + frame->line_count; line++) {
			uint32_t row = profile->lines[line].function;
			const pc_function_row *function = &profile->functions[row];
			struct map_slot *slot =
				map_insert(&firsts, hash_mix(function->module, (uintptr_t)function->name));
			slot->number = slot->number ? slot->number : row + 1;
			groups[line] =
				is_waiting && frame->category == PC_CATEGORY_KERNEL ? PC_NO_ROW : (uint32_t)slot->number - 1;
		}
	}
	map_deinit(&firsts);
	return groups;
}

static void add_row(struct buffer *out, const pc_profile *profile, const struct total *total, double whole,
                    size_t width)
{
	const pc_function_row *function = &profile->functions[total->group];
	const char *module = function->module == PC_NO_ROW ? "" : profile->modules[function->module]->name;
	const char *after_module = text_after(function->name, module);
	bool shows_module = *module && !(after_module && (!*after_module || *after_module == '+'));
	size_t module_width = MIN(strlen(module), width / 4);
	buffer_format(out, " %6.1f%% %6.1f%%  ", 100 * total->self / whole, 100 * total->total / whole);
	add_shortened(out, function->name, width - FIGURES_WIDTH - (shows_module ? module_width + 5 : 1));
	if (shows_module) {
		buffer_add_text(out, "  (");
		add_shortened(out, module, width / 4);
		buffer_add_char(out, ')');
	}
	buffer_add_char(out, '\n');
}

static int compare_by_total(const void *a, const void *b)
{
	const struct total *x = a, *y = b;
	return x->total != y->total ? COMPARE(y->total, x->total) : COMPARE(x->group, y->group);
}

static void add_table(struct buffer *out, const pc_profile *profile, const pc_value_column *value,
                      size_t width)
{
	bool is_waiting = text_equal(value->name, PC_VALUE_OFF_CPU);
	if (value->total <= 0)
		return;
	AUTO_FREE uint32_t *groups = group_lines(profile, is_waiting);
	AUTO_FREE struct total *totals =
		totals_create(profile, value, groups, profile->function_count, is_waiting);
	double whole = (double)value->total;
	size_t count = MIN(profile->function_count, is_waiting ? WAITING_COUNT : HOTTEST_COUNT), shown = 0;
	buffer_format(out, "\n    self   total  %s\n", is_waiting ? "waiting in" : "function");
	for (; shown < count && (!shown || totals[shown].self >= whole / 200); shown++)
		add_row(out, profile, &totals[shown], whole, width);
	// Where a few leaves take all the time, their callers tell the rest. Those in every stack tell nothing.
	qsort(totals + shown, profile->function_count - shown, sizeof *totals, compare_by_total);
	for (size_t i = shown;
	     i < profile->function_count && shown < HOTTEST_COUNT && totals[i].total >= whole / 50; i++) {
		if (totals[i].total < whole * 0.98) {
			add_row(out, profile, &totals[i], whole, width);
			shown++;
		}
	}
}

static void write_summary(void *host, const pc_profile *profile, pc_writer *writer, uint32_t terminal_width)
{
	SCOPED(buffer) out = {0};
	add_headline(&out, profile);
	size_t width = terminal_width ? MAX(terminal_width, 60) : PLAIN_WIDTH, headline_size = out.size;
	for (size_t i = 0; i < profile->value_count; i++)
		if (i == profile->default_value || text_equal(profile->values[i].name, PC_VALUE_OFF_CPU))
			add_table(&out, profile, &profile->values[i], width);
	if (out.size > headline_size)
		buffer_add_char(&out, '\n');
	writer->write(writer, out.data, out.size);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_summary summary = {sizeof summary, .write = write_summary};
	static const pc_interface interfaces[] = {{PC_SUMMARY, &summary}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "report-summary",
		.summary = "Prints the totals and the hottest functions at the end of a run",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
		.priority = 100,
	};
	return &plugin;
}
