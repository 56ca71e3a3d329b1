// What the reports of macOS's sample and spindump share: one process's call trees, and after them the
// list of binary images that gives their addresses a meaning.
#pragma once

#include "importing/namer.h"
#include "importing/outline.h"

// Starts as {.namer.sink = sink}.
struct apple_report {
	struct namer namer;
	struct outline outline;
	uint64_t pid, tid;    // of the rows being added
	uint64_t interval_ns; // or 0 when the samples are not evenly spaced
	const char *arch;
	VEC(struct apple_row) rows; // one for each of the outline's
	VEC(struct apple_image) images;
	struct text_table texts;
};

void apple_report_deinit(struct apple_report *report);
// Takes what is useful from a line such as "OS Version: macOS 15.1".
void apple_report_read_field(struct apple_report *report, const char *line);
// Starts the process that a text such as "Safari [123]" names.
void apple_report_start_process(struct apple_report *report, const char *text);
// Adds a row of the tree. `text` describes its frame, and is NULL for the row of a thread.
bool apple_report_add_row(struct apple_report *report, size_t indent, int64_t count, const char *text,
                          bool is_kernel, pc_error *error);
// False when the line is not an entry of Binary Images.
bool apple_report_add_image(struct apple_report *report, const char *line);
// Emits the samples, and forgets the rows and the images.
void apple_report_flush(struct apple_report *report);
// Reads a duration such as "1 millisecond" or "10ms"; 0 if there is none.
uint64_t apple_interval_ns(const char *text);
