#include "view.h"

#include "base/text.h"
#include <curses.h>

enum {
	LINES_ABOVE_ROWS = 3,
	LEAST_WIDTH = 64,
	MOST_ROWS = 2000
};

static const char key_line[] = "q quit  ? keys  Enter open  Esc back  p/t tasks  w waits  / search  s save";

static const char *const help[] = {
	"f  p  t       list the functions, the processes or the threads",
	"Up  Down      choose a row; so do j, k, PgUp, PgDn, Home and End",
	"Enter, Right  a function's callers, or the functions of a process or thread",
	"Esc, Left     go back",
	"o             order by self or by total",
	"w             switch between CPU time, waiting and any other value",
	"/             keep the rows whose name has a text",
	"a             show the last interval, or all that has been seen",
	"z             forget what has been seen",
	"Space         pause; what happens meanwhile is not kept",
	"s             save all that has been seen, as a profile",
	"q             quit",
};

// Lines are drawn from the top down, so each one erases what ran over from the one before.
static void draw_line(int y, const char *text, chtype look)
{
	if (move(y, 0) == ERR)
		return;
	clrtobot();
	addstr(text);
	mvchgat(y, 0, -1, look, 0, NULL);
}

// Unlike a table's, this text is not yet safe for a terminal.
static void draw_remark(int y, const char *prefix, const char *text, chtype look)
{
	SCOPED(buffer) line = {0};
	buffer_add_text(&line, prefix);
	text_add_printable(&line, text);
	draw_line(y, buffer_text(&line), look);
}

static void draw_rows(struct view *view, size_t room)
{
	size_t count = view->table.rows.count;
	view->selected = MIN(view->selected, count ? count - 1 : 0);
	view->first_shown = MIN(view->first_shown, view->selected);
	if (view->selected >= view->first_shown + room)
		view->first_shown = view->selected + 1 - room;
	int y = LINES_ABOVE_ROWS;
	for (size_t i = view->first_shown; i < MIN(count, view->first_shown + room); i++)
		draw_line(y++, view->table.rows.items[i].text, i == view->selected ? A_REVERSE : A_NORMAL);
	draw_line(y, count ? "" : "    (no samples)", A_NORMAL);
}

// One that holds for the whole run, or else the last interval's first.
static const char *choose_note(const struct view *view)
{
	const pc_profile *sum = history_profile(view->history);
	return sum->note_count ? sum->notes[0] : view->latest->note_count ? view->latest->notes[0] : NULL;
}

static void draw_table(struct view *view, const pc_profile *profile)
{
	struct table *table = &view->table;
	table_deinit(table);
	table_init(table, profile, &view->question, MOST_ROWS, (size_t)MAX(COLS, LEAST_WIDTH));
	draw_remark(0, view->is_paused ? "[paused] " : "", table->totals, A_BOLD);
	draw_remark(1, view->shows_history ? "[all seen] " : "", table->subject, A_NORMAL);
	draw_line(2, table->heading, A_UNDERLINE);
	const char *note = choose_note(view);
	int y = MAX(LINES - 1 - (note != NULL) - (table->footer != NULL), LINES_ABOVE_ROWS + 1);
	draw_rows(view, (size_t)(y - LINES_ABOVE_ROWS));
	if (table->footer)
		draw_line(y++, table->footer, A_NORMAL);
	if (note)
		draw_remark(y, "note: ", note, A_DIM);
}

void view_draw(struct view *view)
{
	const pc_profile *profile = view_profile(view);
	erase();
	for (size_t i = 0; view->shows_help && i < COUNT_OF(help); i++)
		draw_line((int)i, help[i], A_NORMAL);
	if (!view->shows_help && profile)
		draw_table(view, profile);
	else if (!view->shows_help)
		draw_line(0, "Taking the first samples...", A_BOLD);
	if (view->is_typing)
		draw_remark(LINES - 1, "search: ", buffer_text(&view->search), A_REVERSE);
	else
		draw_remark(LINES - 1, "", view->message.size ? view->message.data : key_line, A_REVERSE);
	refresh();
}
