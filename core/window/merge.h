// Several files in one window. They lie side by side, each from its own start.
#pragma once

#include "timeline.h"

struct merge {
	size_t file_count;
	size_t files_with[MOST_COLUMNS];
	size_t row_count; // of the files before the last
};

// Once the drain thread is done with a file.
void merge_end_file(struct merge *merge, struct timeline *timeline);
// After the last, and before the window is sealed.
void merge_finish(const struct merge *merge, struct timeline *timeline);
