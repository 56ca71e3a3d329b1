// Turns the names that another tool printed into frames.
#pragma once

#include "importing/importing.h"

// What a tool says of one frame. Everything is optional.
struct printed_frame {
	const char *name; // mangled or not
	const char *file;
	uint32_t line;
	uint32_t category;  // pc_category
	const char *module; // a path or a name
	const char *uuid;   // of a Mach-O module, in any case, with or without dashes
	const char *arch;
	bool has_address;
	uint64_t address;     // a rel_addr in a module, or else an abs_addr
	bool is_inline_chain; // the name is "outer->inlined->innermost"
	const char *language; // of a script's frame
};

struct namer {
	pc_sink *sink;
	struct buffer readable, mangled;
	struct text_table texts;
	struct frame_list frames; // one for each of `texts`
};

void namer_deinit(struct namer *namer);

// A frame without a name is symbolized only if it has a UUID: a path alone may be another file here.
pc_frame namer_frame(struct namer *namer, const struct printed_frame *printed);
// The place to keep the frame of this text, so that each text is parsed once. Its location is NULL at
// first. Lasts until the next call.
pc_frame *namer_remembered(struct namer *namer, const char *text);
// The demangled name, which lasts until the next call on the namer.
const char *namer_readable(struct namer *namer, const char *name);
