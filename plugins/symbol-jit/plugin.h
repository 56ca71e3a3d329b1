// The plugin's two roles, and the instance that they share.
#pragma once

#include "process_code.h"
#include <profcore/profcore.h>

#define UNSURE_MARK " [unsure]"

struct plugin {
	struct processes processes;
	pc_sink *sink;
	uint64_t start_ns; // of a live recording
	uint64_t keep_ns;  // how long an ended process is kept; 0 for the whole run
	uint64_t swept_ns;
	struct text_table notes, advice; // the latter for runtimes that logged nothing
	unsigned advised;                // the runtimes whose remedy is among the notes
	bool wants_markers, has_readers;
	VEC(struct process_code) marked; // in step with processes.generating
};

extern const pc_companion jit_companion;
extern const pc_symbolizer jit_symbolizer;
