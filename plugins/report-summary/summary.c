// What a run found, on one screen: the totals, the hottest functions, the longest waits and the programs.
#include "base/text.h"
#include "base/words.h"
#include "calltree/locks.h"
#include "calltree/measure.h"
#include "calltree/owners.h"
#include "calltree/waits.h"
#include "hottest.h"
#include <profcore/profcore.h>

enum {
	LONG_TABLE_ROWS = 10,
	SHORT_TABLE_ROWS = 5,
	MOST_LOCKS = 3,
	MOST_LOCK_ENDS = 2,
	PLAIN_WIDTH = 160
};

// Beside CPU time, these have summaries of their own.
static const char values_told_elsewhere[] = "alloc_objects alloc_space inuse_objects inuse_space contentions "
											"delay delay_caused goroutines " GOROUTINE_WAIT;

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
	if (text_equal(value->unit, "bytes")) {
		buffer_format(out, "%s of ", amount_format(value->unit, (double)value->total).text);
		text_add_printable(out, value->name);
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
	bool has_time = measure_find(profile, PC_VALUE_CPU) || measure_find(profile, PC_VALUE_OFF_CPU);
	for (uint32_t i = 0; i < profile->value_count; i++) {
		bool is_told_elsewhere = words_contain(values_told_elsewhere, profile->values[i].name) ||
		                         measure_is_level(profile, &profile->values[i]);
		if (has_time && is_told_elsewhere && i != profile->default_value)
			continue;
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

static void add_waits(struct buffer *out, const struct waits *waits, const struct functions *functions,
                      size_t width)
{
	if (!waits->ranked.count && !waits->idle_thread_count)
		return;
	buffer_add_char(out, '\n');
	waits_add_table(out, waits, functions, SHORT_TABLE_ROWS, width);
}

static void add_tables(struct buffer *out, const pc_profile *profile, size_t width)
{
	const pc_value_column *value = &profile->values[profile->default_value];
	const pc_value_column *off_cpu = measure_find(profile, PC_VALUE_OFF_CPU),
						  *cpu = measure_find(profile, PC_VALUE_CPU);
	if (!value->total && cpu && text_equal(value->name, LOCK_DELAY)) // nobody waited for a lock
		value = cpu;
	SCOPED(functions) functions;
	functions_init(&functions, profile);
	SCOPED(waits) waits = {0};
	if (off_cpu)
		waits_init(&waits, &functions, off_cpu->amounts);
	const pc_value_column *parked = measure_find(profile, GOROUTINE_WAIT);
	SCOPED(waits) goroutine_waits = {0};
	if (parked)
		waits_init_goroutines(&goroutine_waits, &functions, parked->amounts);
	bool has_locks = locks_are_recorded(profile);
	if (has_locks) {
		buffer_add_char(out, '\n');
		locks_add_table(out, &functions, MOST_LOCKS, MOST_LOCK_ENDS, width);
	}
	bool is_about_waits =
		value == off_cpu || value == parked || (has_locks && text_equal(value->name, LOCK_DELAY));
	bool waits_lead = is_about_waits ||
	                  (value == cpu && MAX(waits.ranked.amount, goroutine_waits.ranked.amount) > cpu->total);
	if (waits_lead) {
		add_waits(out, &goroutine_waits, &functions, width);
		add_waits(out, &waits, &functions, width);
	}
	// Few programs have a part in the delay of locks.
	const pc_value_column *owned = is_about_waits && value != off_cpu && cpu ? cpu : value;
	struct owner_table owners = {
		profile,          owned, off_cpu && value != off_cpu ? off_cpu->amounts : NULL, waits.is_idle,
		SHORT_TABLE_ROWS, width};
	owners_add_table(out, &owners, OWNER_SERVICE);
	owners_add_table(out, &owners, OWNER_PROGRAM);
	if (!is_about_waits)
		hottest_add_tables(out, &functions, value, waits_lead ? SHORT_TABLE_ROWS : LONG_TABLE_ROWS, width);
	if (!waits_lead) {
		add_waits(out, &goroutine_waits, &functions, width);
		add_waits(out, &waits, &functions, width);
	}
}

static void write_summary(void *host, const pc_profile *profile, pc_writer *writer, uint32_t terminal_width)
{
	SCOPED(buffer) out = {0};
	add_headline(&out, profile);
	size_t headline_size = out.size;
	add_tables(&out, profile, terminal_width ? MAX(terminal_width, 61) - 1 : PLAIN_WIDTH);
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
		.summary = "Prints the totals, the hottest functions and the longest waits at the end of a run",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
		.priority = 100,
	};
	return &plugin;
}
