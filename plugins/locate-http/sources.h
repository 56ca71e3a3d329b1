// The servers and stores that the user has configured, in the order in which they are asked.
#pragma once

#include "base/vec.h"
#include <profcore/host.h>

enum protocol {
	PROTOCOL_DEBUGINFOD,
	PROTOCOL_WINDOWS,
	PROTOCOL_BREAKPAD
};

struct source {
	enum protocol protocol;
	const char *url;    // without a final slash; NULL for a folder that is only read
	const char *title;  // the URL without its password
	const char *folder; // the store, or where downloads go; NULL when there is no such place
	_Atomic uint64_t down_until_ns;
	_Atomic unsigned failures_in_a_row; // files that every try has failed to get
	_Atomic bool has_warned;
};

struct sources {
	VEC(struct source) list;
	struct arena texts;
};

void sources_init(struct sources *sources, const pc_host *host);
void sources_deinit(struct sources *sources);
