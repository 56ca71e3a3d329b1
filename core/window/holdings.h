// What processes hold, such as blocks of memory. A window gets the levels of what is held when it ends.
#pragma once

#include "window.h"

// `row` is where the sample went in `window`, which may be NULL.
void holdings_add(struct task *process, const union event *sample, const struct window *window, size_t row);
void holdings_release(struct task *process, const pc_release_event *release, struct window *window);
// Just before the window is sealed.
void holdings_add_levels(struct tasks *tasks, struct window *window, const struct spaces *spaces);

// The same for sums since the recording's start, which is how heap profiles are scraped.
void holdings_count(struct task *process, const union event *sample);
void holdings_add_totals(struct tasks *tasks, struct window *window, const struct spaces *spaces);
