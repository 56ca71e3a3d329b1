// The lines of the two kinds of marker file.
#pragma once

#include "base/common.h"

struct line {
	enum line_kind {
		LINE_MARKER = 'M',
		LINE_PAUSE = 'P',
		LINE_RESUME = 'R'
	} kind;
	uint64_t pid, tid, start_ns, end_ns;
	const char *name, *detail; // inside the text that was parsed; `detail` may be NULL
};

// samply's "START_NS END_NS NAME". Leaves the pid and the tid as they are.
bool line_parse_samply(const char *text, struct line *line);
// What profcore/markers.h writes. Cuts `text` in two.
bool line_parse_own(char *text, struct line *line);
