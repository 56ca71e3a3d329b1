#pragma once

#include "flamegraph/flamegraph.h"
#include "json/writer.h"

// The files of assets/. Each script comes with those that it imports.
extern const char asset_page_html[], asset_page_css[], asset_page_js[], asset_image_css[], asset_image_js[];

#define HUE_GREY (-1)

// A hue for each function, the same within a module or a language. The caller frees the result.
int *flamegraph_hues(const struct flamegraph *graph, const struct call_weights *weights);
// For people: "Bytes in use".
const char *flamegraph_value_label(const struct flame_series *series);
// The filters in force, and the notes of each profile. The caller deinitializes the table.
void flamegraph_notes(const struct flamegraph *graph, struct text_table *notes);
// As the text of an element, in HTML or XML.
void markup_add(struct buffer *out, const char *text);

// Of a differential graph: before's amount for each of its samples whose code after lacks, and 0 for the
// rest. The caller frees the result.
int64_t *flamegraph_gone_amounts(const struct flamegraph *graph);

// Ever shorter ways to write a function's name, starting with the whole of it.
struct name_forms {
	struct buffer items[5];
	size_t count;
};

void name_forms_init(struct name_forms *forms, const struct call_function *function);
void name_forms_deinit(struct name_forms *forms);
// The longest form that fits in `room` columns, or else the start of the shortest.
void name_add_fitted(struct buffer *out, const struct name_forms *forms, size_t room);
// The text, or as much of it as fits with an ellipsis.
void columns_add_cut(struct buffer *out, const char *text, size_t room);
// How many of the text's bytes fit.
size_t columns_prefix_size(const char *text, size_t room);

// These write members of the object that assets/data.js describes.

void data_write_text(struct json_writer *json, const char *text);
void data_write_texts(struct json_writer *json, const struct text_table *table);
void data_write_tree(struct json_writer *json, const struct calltree *tree, const int *hues);
// Each node's place in depth-first order, which is its number in the data. The caller frees the result.
uint32_t *data_node_positions(const struct calltree *tree);
void data_write_sources(struct json_writer *json, const struct flamegraph *graph);
// Returns each sample's row in the waits that it wrote, or NULL if the series is not of waiting. The caller
// frees it.
uint32_t *data_write_waits(struct json_writer *json, const struct flame_series *series);

// What keeps samples in rows of their own. Whatever is zero or NULL does not.
struct row_keys {
	const uint32_t *positions; // required
	bool by_stack;
	const uint32_t *context_of_sample, *wait_of_sample;
	uint64_t slice_ns;
};

// The shortest round slice of time that keeps the page small, or 0 if the samples have no times.
uint64_t rows_choose_slice(const struct flame_series *series, struct row_keys keys);
uint64_t rows_end_ns(const pc_profile *profile);
void data_write_rows(struct json_writer *json, const struct flame_series *series, const int64_t *amounts,
                     const struct row_keys *keys);

void flamegraph_write_html(const struct flamegraph *graph, pc_writer *writer);
void flamegraph_write_svg(const struct flamegraph *graph, pc_writer *writer);
