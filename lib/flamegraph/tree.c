// The functions and the call tree, as the scripts of both formats read them.
#include "flamegraph/internal.h"

#include "base/text.h"
#include "calltree/functions.h"

void data_write_text(struct json_writer *json, const char *text)
{
	SCOPED(buffer) printable = {0};
	text_add_printable(&printable, text);
	json_text(json, buffer_text(&printable));
}

void data_write_texts(struct json_writer *json, const struct text_table *table)
{
	json_begin_array(json);
	vec_each (text, &table->texts)
		data_write_text(json, *text);
	json_end_array(json);
}

static void write_functions(struct json_writer *json, const struct calltree *tree, const int *hues)
{
	SCOPED(text_table) places = {0};
	json_begin_array(json_key(json, "functions"));
	vec_each (function, &tree->functions) {
		json_begin_array(json);
		json_integer(json, text_table_add(&places, function->module ? function->module : ""));
		json_integer(json,
		             text_table_add(&places, function->language ? language_label(function->language) : ""));
		json_integer(json, text_table_add(&places, function->file ? function->file : ""));
		json_integer(json, function->line);
		json_integer(json, hues[function - tree->functions.items]);
		SCOPED(name_forms) forms;
		name_forms_init(&forms, function);
		for (size_t i = 0; i < forms.count; i++)
			json_text(json, buffer_text(&forms.items[i]));
		json_end_array(json);
	}
	json_end_array(json);
	data_write_texts(json_key(json, "places"), &places);
}

// Nodes come depth first, each as its function's row. -N leaves N nodes, so most need just one number.
static void write_nodes(struct json_writer *json, const struct calltree *tree)
{
	json_integer(json_key(json, "nodeCount"), (int64_t)tree->nodes.count);
	json_begin_array(json_key(json, "nodes"));
	int64_t depth = 0;
	for (uint32_t row = CALL_ROOT; (row = calltree_next(tree, row)) != NO_ROW;) {
		const struct call_node *node = &tree->nodes.items[row];
		if (node->depth <= depth)
			json_integer(json, node->depth - depth - 1);
		json_integer(json, node->function);
		depth = node->depth;
	}
	json_end_array(json);
}

void data_write_tree(struct json_writer *json, const struct calltree *tree, const int *hues)
{
	write_functions(json, tree, hues);
	write_nodes(json, tree);
}

uint32_t *data_node_positions(const struct calltree *tree)
{
	uint32_t *positions = NEW_ARRAY(uint32_t, tree->nodes.count);
	for (uint32_t node = CALL_ROOT, position = 0; node != NO_ROW; node = calltree_next(tree, node))
		positions[node] = position++;
	return positions;
}
