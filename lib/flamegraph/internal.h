#pragma once

#include "flamegraph/flamegraph.h"

// The files of assets/.
extern const char asset_page_html[], asset_page_css[], asset_page_js[], asset_model_js[], asset_graph_js[],
	asset_panels_js[], asset_image_css[], asset_image_js[], asset_names_js[];

#define HUE_GREY (-1)

// A hue for each function, the same within a module. The caller frees the result.
int *flamegraph_hues(const struct flamegraph *graph, const struct call_weights *weights);
// As the text of an element, in HTML or XML.
void markup_add(struct buffer *out, const char *text);
// The notes of each profile. The caller deinitializes the table.
void flamegraph_notes(const struct flamegraph *graph, struct text_table *notes);

void flamegraph_write_html(const struct flamegraph *graph, pc_writer *writer);
void flamegraph_write_svg(const struct flamegraph *graph, pc_writer *writer);
