// Stacks as bcc and bpftrace print them.
#pragma once

#include "importing/namer.h"

// The kernel's default limit. A stack of this depth was almost surely cut.
#define BPF_MAX_FRAMES 127

// Whether the frame is one at which the kernel's stacks begin. The tools do not say whose a stack is.
bool bpf_is_kernel_root(const char *text);
// The frame of "NAME", "NAME+OFFSET", "0xADDRESS" or "ADDRESS NAME+OFFSET (FILE)".
pc_frame bpf_frame(struct namer *namer, const char *text, bool is_kernel);
