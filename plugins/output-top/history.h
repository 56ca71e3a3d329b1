// The sum of many profiles, as one without a timeline. It keeps nothing of theirs.
#pragma once

#include <profcore/profile.h>

struct history;

struct history *history_create(void);
void history_destroy(struct history *history);
void history_add(struct history *history, const pc_profile *profile);
// Lasts until the next history_add. NULL before the first.
const pc_profile *history_profile(struct history *history);
