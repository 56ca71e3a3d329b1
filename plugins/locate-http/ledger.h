// What profcore has downloaded, and what servers lacked. Caches are shared with debuggers and may hold
// the user's own files, so only what is in the ledger is ever removed.
//
// Each entry is a small file, dated by its time stamp, so that threads and processes need no lock.
#pragma once

#include "base/common.h"

struct ledger {
	char *folder; // NULL when there is no home, and then nothing is remembered
	uint64_t size_limit, miss_life_ns;
};

void ledger_init(struct ledger *ledger, uint64_t size_limit, uint64_t miss_life_ns);
void ledger_deinit(struct ledger *ledger);
bool ledger_has_miss(const struct ledger *ledger, const char *url);
void ledger_add_miss(const struct ledger *ledger, const char *url);
// Then removes the downloads that were used longest ago, never this one, until the rest fit the limit.
void ledger_add_download(const struct ledger *ledger, const char *path);
// Notes that a file was of use again, if it is a download.
void ledger_touch(const struct ledger *ledger, const char *path);
// Removes a download, and the folders that were made for it.
void remove_download(const char *path);
