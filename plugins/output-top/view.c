#include "view.h"

#include "base/words.h"
#include "calltree/locks.h"
#include "calltree/measure.h"
#include "os/file.h"
#include <curses.h>

enum {
	KEY_ESCAPE = 27,
	KEY_DELETE = 127,
	// Beyond this many different stacks and threads the sum starts anew, so that memory is bounded.
	MOST_SUMMED_ROWS = 1000000
};

void view_init(struct view *view, const pc_host *host)
{
	*view = (struct view){host, .history = history_create()};
}

void view_deinit(struct view *view)
{
	view->host->release_profile(view->host, view->latest);
	history_destroy(view->history);
	vec_deinit(&view->trail);
	text_table_deinit(&view->names);
	table_deinit(&view->table);
	buffer_deinit(&view->search);
	buffer_deinit(&view->message);
}

static void restart_history(struct view *view)
{
	history_destroy(view->history);
	view->history = history_create();
	if (view->latest)
		history_add(view->history, view->latest);
}

void view_add_profile(struct view *view, const pc_profile *profile)
{
	view->host->release_profile(view->host, view->is_paused ? profile : view->latest);
	if (view->is_paused)
		return;
	view->latest = profile;
	history_add(view->history, profile);
	const pc_profile *sum = history_profile(view->history);
	if (sum->sample_count + sum->stack_count > MOST_SUMMED_ROWS)
		restart_history(view);
}

const pc_profile *view_profile(const struct view *view)
{
	return view->shows_history ? history_profile(view->history) : view->latest;
}

static void take_bytes(void *context, const void *bytes, size_t length)
{
	pc_writer *writer = context;
	writer->write(writer, bytes, length);
}

static bool write_history(void *context, pc_writer *writer, pc_error *error)
{
	const struct view *view = context;
	const pc_run_service *run = pc_service(view->host, PC_RUN_SERVICE);
	// The writer compresses.
	AUTO_FREE char *name = text_copy_n(
		writer->path, strlen(writer->path) - (text_ends_with(writer->path, ".gz") ? strlen(".gz") : 0));
	return run->render(view->host, history_profile(view->history), sizeof(pc_profile), name, take_bytes,
	                   writer, error);
}

static void save(struct view *view)
{
	const pc_host *host = view->host;
	const char *extension = host->option_text(host, "save_as", 0);
	SCOPED(buffer) path = {0};
	struct file_info info;
	for (unsigned number = 1; number == 1 || file_info_get(path.data, &info); number++) {
		buffer_cut(&path, 0);
		buffer_format(&path, "top-%u%s", number, extension ? extension : "");
	}
	pc_error error = {"there is nothing to save yet"};
	bool is_saved = view->latest && host->write_file(host, path.data, write_history, view, &error);
	buffer_format(&view->message, "%s%s", is_saved ? "wrote " : "", is_saved ? path.data : error.message);
	if (is_saved)
		host->log(host, PC_LOG_INFO, "wrote %s", path.data);
}

static void set_search(struct view *view, size_t length)
{
	buffer_cut(&view->search, length);
	view->question.search = length ? view->search.data : NULL;
	view->selected = 0;
}

static void go_to(struct view *view, struct place place)
{
	place.function = text_table_intern(&view->names, place.function);
	place.module = text_table_intern(&view->names, place.module);
	view->question.place = place;
	set_search(view, 0);
}

static void go_inside(struct view *view)
{
	if (view->selected >= view->table.rows.count)
		return;
	vec_push(&view->trail, view->question.place);
	go_to(view, view->table.rows.items[view->selected].inside);
}

static void go_back(struct view *view)
{
	if (view->question.search)
		set_search(view, 0);
	else
		go_to(view, view->trail.count ? view->trail.items[--view->trail.count] : (struct place){0});
}

// Within a process, its threads; and else those of all.
static void list(struct view *view, enum listing listing)
{
	struct place place = view->question.place;
	if (listing == place.listing)
		return;
	vec_push(&view->trail, place);
	go_to(view, (struct place){listing, listing == LIST_PROCESSES ? 0 : place.pid,
	                           listing == LIST_FUNCTIONS ? place.tid : 0});
}

// The next value that is worth a look, which counts of samples and of waits are not.
static void switch_value(struct view *view)
{
	const pc_profile *profile = view_profile(view);
	if (!profile)
		return;
	const pc_value_column *shown = view->question.value ? measure_find(profile, view->question.value) : NULL;
	uint32_t first = shown ? (uint32_t)(shown - profile->values) : profile->default_value, next = first;
	do
		next = (next + 1) % profile->value_count;
	while (next != first && words_contain(PC_VALUE_SAMPLES " " LOCK_CONTENTIONS, profile->values[next].name));
	if (next == first)
		buffer_add_text(&view->message, "waits are not being recorded; start profcore with --top --off-cpu");
	view->question.value = text_table_intern(&view->names, profile->values[next].name);
}

static bool is_enter(int key)
{
	return key == '\n' || key == '\r' || key == KEY_ENTER;
}

static bool is_backspace(int key)
{
	return key == KEY_BACKSPACE || key == KEY_DELETE || key == '\b';
}

static void type(struct view *view, int key)
{
	size_t length = view->search.size;
	view->is_typing = !is_enter(key) && key != KEY_ESCAPE;
	if (key == KEY_ESCAPE) {
		length = 0;
	} else if (is_backspace(key)) {
		while (length && (view->search.data[--length] & 0xc0) == 0x80)
			continue;
	} else if (key >= ' ' && key <= UINT8_MAX) {
		buffer_add_char(&view->search, (char)key);
		length++;
	}
	set_search(view, length);
}

// Drawing brings a selection past the end back to the last row.
static void move_selection(struct view *view, int key)
{
	size_t step = key == KEY_HOME || key == KEY_END      ? view->table.rows.count
	              : key == KEY_PPAGE || key == KEY_NPAGE ? (size_t)LINES / 2
	                                                     : 1;
	if (key == KEY_UP || key == 'k' || key == KEY_PPAGE || key == KEY_HOME)
		view->selected -= MIN(view->selected, step);
	else if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE || key == KEY_END)
		view->selected += step;
}

static void obey(struct view *view, int key)
{
	switch (key) {
	case 'f':
	case 'p':
	case 't':
		list(view, key == 'f' ? LIST_FUNCTIONS : key == 'p' ? LIST_PROCESSES : LIST_THREADS);
		break;
	case 'o':
		view->question.is_by_total ^= true;
		break;
	case 'w':
		switch_value(view);
		break;
	case '/':
		view->is_typing = true;
		break;
	case ' ':
		view->is_paused ^= true;
		break;
	case 'a':
		view->shows_history ^= true;
		break;
	case 'z':
		restart_history(view);
		break;
	case 's':
		save(view);
		break;
	case '?':
	case 'h':
		view->shows_help = true;
		break;
	default:
		move_selection(view, key);
	}
}

bool view_take_key(struct view *view, int key)
{
	if (key == KEY_RESIZE)
		return true;
	buffer_cut(&view->message, 0);
	if (view->is_typing)
		type(view, key);
	else if (key == 'q')
		return false;
	else if (view->shows_help)
		view->shows_help = false;
	else if (is_enter(key) || key == KEY_RIGHT)
		go_inside(view);
	else if (key == KEY_ESCAPE || key == KEY_LEFT || is_backspace(key))
		go_back(view);
	else
		obey(view, key);
	return true;
}
