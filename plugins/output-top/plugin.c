// --top: a live view on a terminal, and else a plain table for each interval.
#include "base/text.h"
#include "calltree/locks.h"
#include "calltree/measure.h"
#include "calltree/waits.h"
#include "intervals.h"
#include "terminal.h"
#include "view.h"
#include <curses.h>
#include <profcore/profcore.h>

enum {
	TICK_MS = 100,
	PLAIN_ROWS = 15,
	PLAIN_WIDTH = 160
};

struct top {
	const pc_host *host;
	struct intervals intervals;
	struct view view;
	struct terminal *terminal; // NULL for plain tables
	struct thread thread;
	_Atomic bool is_ending;
};

static void end_recording(const struct top *top)
{
	const pc_run_service *run = pc_service(top->host, PC_RUN_SERVICE);
	run->stop_recording(top->host);
}

static void add_plain_table(struct buffer *out, const pc_profile *profile, const char *value)
{
	SCOPED(table) table;
	table_init(&table, profile, &(struct question){.value = value}, PLAIN_ROWS, PLAIN_WIDTH);
	buffer_format(out, "%s\n%s\n", table.totals, table.heading);
	vec_each (row, &table.rows)
		buffer_format(out, "%s\n", row->text);
	buffer_format(out, "%s%s\n", table.footer ? table.footer : "", table.footer ? "\n" : "");
}

static void print_tables(const struct top *top, const pc_profile *profile)
{
	SCOPED(buffer) out = {0};
	add_plain_table(&out, profile, NULL);
	static const char *const wait_values[] = {LOCK_DELAY_CAUSED, GOROUTINE_WAIT, PC_VALUE_OFF_CPU};
	for (size_t i = 0; i < COUNT_OF(wait_values); i++) {
		const pc_value_column *waits = measure_find(profile, wait_values[i]);
		if (waits && waits != &profile->values[profile->default_value])
			add_plain_table(&out, profile, wait_values[i]);
	}
	// The core prints the others at the end.
	for (uint32_t i = 0; i < profile->note_count; i++) {
		if (text_equal(pc_note_kind(profile, i), PC_NOTE_TRUNCATED) ||
		    text_equal(pc_note_kind(profile, i), PC_NOTE_UNNAMED)) {
			buffer_add_text(&out, "note: ");
			text_add_printable(&out, profile->notes[i]);
			buffer_add_text(&out, "\n\n");
		}
	}
	pc_error error;
	bool is_printed = report_print(&out, &error);
	if (ferror(stdout))
		end_recording(top);
	// A reader that has had enough, as head has, is no failure.
	if (is_printed)
		clearerr(stdout);
}

// Returns whether there were any.
static bool take_intervals(struct top *top)
{
	bool has_news = false;
	for (const pc_profile *profile; (profile = intervals_take(&top->intervals)); has_news = true) {
		if (top->terminal) {
			view_add_profile(&top->view, profile);
			continue;
		}
		// The last one may be a sliver.
		if (profile->sample_count || profile->duration_ns > top->intervals.length_ns / 2)
			print_tables(top, profile);
		top->host->release_profile(top->host, profile);
	}
	return has_news;
}

static void run_view(void *context)
{
	struct top *top = context;
	for (bool is_stale = true; !top->is_ending;) {
		is_stale |= take_intervals(top);
		if (!top->terminal) {
			clock_sleep(TICK_MS * NS_PER_MS);
			continue;
		}
		if (is_stale)
			view_draw(&top->view);
		int key = terminal_read_key(top->terminal, TICK_MS);
		is_stale = key != ERR;
		if (key != ERR && !view_take_key(&top->view, key)) {
			end_recording(top);
			return;
		}
	}
}

static bool start(void *self, pc_writer *writer, pc_error *error)
{
	struct top *top = self;
	if (top->host->option_text(top->host, "top", 0) && !top->host->option_number(top->host, "top"))
		return fail(error, "its section has top = no; to turn it off, write enabled = no");
	top->terminal = terminal_open();
	if (!thread_start(&top->thread, "top", run_view, top, error)) {
		if (top->terminal)
			terminal_close(top->terminal);
		return false;
	}
	// Without captures the view stays empty, but it can be left.
	if (!intervals_start(&top->intervals, error))
		top->host->log(top->host, PC_LOG_WARNING, "%s", error->message);
	return true;
}

static bool stop(void *self, pc_error *error)
{
	struct top *top = self;
	top->is_ending = true;
	thread_join(&top->thread);
	if (top->terminal)
		terminal_close(top->terminal);
	intervals_finish(&top->intervals);
	take_intervals(top);
	// The screen is gone, and with a short program there was no time to read it.
	const pc_profile *seen = history_profile(top->view.history);
	if (seen && seen->sample_count)
		print_tables(top, seen);
	return true;
}

static bool create(const pc_host *host, void **self, pc_error *error)
{
	struct top *top = *self = NEW(struct top);
	top->host = host;
	intervals_init(&top->intervals, host, (uint64_t)host->option_number(host, "interval"));
	view_init(&top->view, host);
	return true;
}

static void destroy(void *self)
{
	struct top *top = self;
	terminal_destroy(top->terminal);
	view_deinit(&top->view);
	intervals_deinit(&top->intervals);
	free(top);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_option options[] = {
		{.name = "top",
	     .help = "Show a live view in the terminal, at 99 samples a second unless --rate is given; q ends it",
	     .type = PC_OPTION_BOOL,
	     .flag = "--top",
	     .implies = "record.rate=99"},
		{.name = "interval",
	     .help = "How often the view is renewed",
	     .type = PC_OPTION_DURATION,
	     .default_value = "1s",
	     .minimum = 100 * NS_PER_MS,
	     .maximum = 3600 * NS_PER_SECOND},
		{.name = "save_as",
	     .help = "The extension of the files that the key s writes",
	     .default_value = ".json.gz"},
	};
	static const pc_listener listener = {sizeof listener, .start = start, .stop = stop,
	                                     .flags = PC_LISTENER_USES_IDS};
	static const pc_interface interfaces[] = {{PC_LISTENER, &listener}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "output-top",
		.summary = "Shows the hottest functions and the longest waits live, in the terminal",
		.interfaces = interfaces,
		PC_OPTIONS(options),
		.create = create,
		.destroy = destroy,
	};
	return &plugin;
}
