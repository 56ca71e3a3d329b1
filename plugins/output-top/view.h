// The live view: what it has seen, where the user is in it, and what the keys do.
#pragma once

#include "base/hash.h"
#include "history.h"
#include "table.h"
#include <profcore/host.h>

struct view {
	const pc_host *host;
	const pc_profile *latest; // NULL before the first
	struct history *history;
	struct question question;
	VEC(struct place) trail; // where Esc leads back to
	struct text_table names; // those in the question and the trail
	struct table table;
	size_t selected, first_shown;
	struct buffer search, message;
	bool is_typing, is_paused, shows_history, shows_help;
};

void view_init(struct view *view, const pc_host *host);
void view_deinit(struct view *view);
// Takes the profile over.
void view_add_profile(struct view *view, const pc_profile *profile);
// The profile that is shown, or NULL.
const pc_profile *view_profile(const struct view *view);
// `key` is one of ncurses'. False for the one that quits.
bool view_take_key(struct view *view, int key);
// With ncurses.
void view_draw(struct view *view);
