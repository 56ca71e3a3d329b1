// Breakpad's .sym text. One pass notes where each function is; its lines are read when an address falls
// inside it.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/hash.h"
#include <profcore/module.h>

struct breakpad {
	struct span text;
	VEC(struct breakpad_entry) functions, publics;
	struct map files, origins; // from a number to the offset of its line
	uint64_t bad_count;        // of lines that were skipped
	struct buffer line;
	// The function that was last asked about.
	const struct breakpad_entry *loaded;
	VEC(struct breakpad_range) lines, inlines;
	VEC(pc_symbol) answer;
	struct arena answer_texts;
};

// Fails unless the text describes the build with this id. The caller keeps `text` alive, and calls
// breakpad_deinit even after a failure.
bool breakpad_init(struct breakpad *breakpad, struct span text, const char *debug_id, pc_error *error);
void breakpad_deinit(struct breakpad *breakpad);
// Fills in the symbols, which last until the next call, and the function's bounds.
bool breakpad_find(struct breakpad *breakpad, uint64_t rel_addr, pc_location *location);
