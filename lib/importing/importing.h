// What importers of other profilers' files share: their descriptor, and the plain events.
#pragma once

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include <profcore/profcore.h>

// Defines pc_plugin_entry. The rest are the descriptor's fields: `.name = ..., .summary = ...`.
#define DEFINE_IMPORTER(probe, import, ...) \
	const pc_plugin *pc_plugin_entry(void) \
	{ \
		static const pc_importer importer = {sizeof(pc_importer), 0, probe, import}; \
		static const pc_interface interfaces[] = {{PC_IMPORTER, &importer}, {0}}; \
		static const pc_plugin plugin = {PC_PLUGIN_INIT, .interfaces = interfaces, \
		                                 .flags = PC_PLUGIN_DEFAULT, .priority = 50, __VA_ARGS__}; \
		return &plugin; \
	}

// Works with the vec macros.
struct frame_list {
	pc_frame *items;
	size_t count, capacity;
};

void frame_list_deinit(struct frame_list *frames);
void frame_list_reverse(struct frame_list *frames);
// Fails when a stack is deeper than the core takes.
bool frame_count_check(size_t count, pc_error *error);

PRINTF_LIKE(2, 3) void emit_note(pc_sink *sink, const char *format, ...);
// Says that the samples have no times. `interval_ns` may be 0.
void emit_no_timeline(pc_sink *sink, uint64_t interval_ns);
// Does nothing for a count of 0.
void emit_lost(pc_sink *sink, uint64_t count, const char *reason);
void emit_default_value(pc_sink *sink, const char *name);
void emit_metadata(pc_sink *sink, const char *key, const char *value);
void emit_process_name(pc_sink *sink, uint64_t pid, const char *name);
void emit_thread_name(pc_sink *sink, uint64_t pid, uint64_t tid, const char *name);
// Fills in the sample's header, but for its time, and its frames.
void emit_sample(pc_sink *sink, pc_sample_event *sample, const struct frame_list *frames);

// Arithmetic on weights from a file, which stops at the largest weight instead of wrapping.
int64_t weight_times(int64_t count, uint64_t each);
int64_t weight_round(double amount);

// The row of a text that is in the table already, or NO_ROW.
uint32_t texts_find(const struct text_table *table, const char *text);
