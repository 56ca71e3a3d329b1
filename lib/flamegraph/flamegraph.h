// Flame graphs of one profile or of two, as an SVG or as a self-contained page.
#pragma once

#include "calltree/calltree.h"
#include "calltree/measure.h"
#include "calltree/noise.h"

#define FLAMEGRAPH_EXTENSIONS ".svg .html"

// One way to weigh the tree.
struct flame_series {
	const struct call_mapping *mapping;
	const pc_value_column *measure;
	double scale; // multiplies its amounts
};

enum {
	FLAME_BEFORE,
	FLAME_AFTER
};

struct flamegraph {
	const pc_host *host;
	const char *title;
	struct calltree *tree; // its children get sorted
	const struct flame_series *series;
	size_t series_count;
	size_t shown; // the series that sets the widths; a page can switch to the others
	// Makes it differential: the series are FLAME_BEFORE and FLAME_AFTER, and colors show the change.
	const struct noise *noise;
	bool is_by_share;    // before is scaled to after's total
	bool embeds_sources; // in a page of one profile. The plugin must have SOURCE_DIR_OPTION
};

// Whether the path ends in one of FLAMEGRAPH_EXTENSIONS, with or without ".gz".
bool flamegraph_can_write(const char *path);
// Whether it names the page, which has a timeline, and not the image.
bool flamegraph_is_page(const char *path);
// The writer's path picks the format.
void flamegraph_write(const struct flamegraph *graph, pc_writer *writer);
