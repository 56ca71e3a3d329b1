// One measure's part of the text report.
#pragma once

#include "calltree/calltree.h"
#include "calltree/measure.h"

struct report {
	const pc_profile *profile;
	const pc_value_column *measure;
	struct calltree *tree;
	struct call_weights weights;
	size_t top;         // rows in a table
	double min_percent; // of a branch in the call tree
	struct buffer *out;
};

// A share and an amount, as two columns.
void report_add_amount(const struct report *report, int64_t amount);
// Its name, and its language or module.
void report_add_function(const struct report *report, uint32_t function);

void report_add_locks(const struct report *report);
void report_add_waits(const struct report *report);
void report_add_tables(const struct report *report);
void report_add_callers(const struct report *report);
void report_add_places(const struct report *report);
void report_add_tree(const struct report *report);
