// Puts a script's frames among the native ones, where the interpreter's own were.
#pragma once

#include "base/vec.h"
#include <profcore/runtime.h>

struct placed_frame {
	pc_frame frame;
	uint64_t sp;   // 0 if unknown
	uint32_t role; // pc_code_role
};

// Innermost first.
typedef VEC(struct placed_frame) placed_frames;

struct weaving {
	const placed_frames *native;
	const pc_script_stack *script; // with one frame or more
	bool native_is_whole, script_is_whole;
	const pc_location *gap; // stands for native frames that are left out
};

// Replaces `out`. If the script's stack is not whole, the result ends where it does.
void weave(const struct weaving *weaving, placed_frames *out);
