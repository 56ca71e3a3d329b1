// Reads a text format line by line, whether lines end in LF, CRLF or CR, and keeps account of the
// lines that its caller did not understand.
#pragma once

#include "base/error.h"
#include "base/text.h"
#include <profcore/profcore.h>

#define LINES_MAX_LENGTH (16 << 20)

struct lines {
	uint64_t number;   // of the current line, from 1
	bool unterminated; // the current line is the last, and nothing ends it
	bool in_data;      // set by the caller; the lines above the data are a banner, and never rejected
	bool cut_short;    // set by the caller too, when the data stops where it cannot end
	bool is_verbatim;  // set by a caller that wants no-break spaces left as they are
	bool is_appendix;  // set by a caller whose samples are elsewhere, and stand without these lines

	pc_input *input;
	struct buffer window, line, first_rejected;
	size_t offset;
	uint64_t data_count, rejected_count, first_rejected_number;
	bool after_cr, too_long;
};

struct lines lines_of_input(pc_input *input);
// For a probe. The head of a binary file has no lines.
struct lines lines_of_head(const uint8_t *head, size_t length);
void lines_deinit(struct lines *lines);

// The next line without its trailing white space, or NULL at the end. Lasts until the next call.
const char *lines_next(struct lines *lines);
// Counts the current line as not understood. A last line without an end was cut short instead.
void lines_reject(struct lines *lines);
// The same for a line that turned out to be wrong later.
void lines_reject_earlier(struct lines *lines, uint64_t number, const char *text);
// Notes the rejected lines and a cut. Fails if most lines were rejected, or if one was too long.
bool lines_finish(struct lines *lines, pc_sink *sink, pc_error *error);

// Whether this is a shell's prompt, which comes along when output is copied from a terminal.
bool line_is_prompt(const char *line);
