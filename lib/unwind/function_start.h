// The frame of a function that has no table, no symbol and no way out, such as the one in which a stripped C
// library calls main.
#pragma once

#include "unwind/trace.h"

// Looks back from the site for the function's start. A start is believed only if, from there, a call in the
// function has the frame that the ABI demands: an aligned stack, or a saved link register.
bool rule_from_unnamed_start(struct trace *trace, struct site site, struct rule *rule);
