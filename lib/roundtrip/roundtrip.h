// For importers of symbolized profiles: undoes what was made up when such a file was written.
#pragma once

#include "base/text.h"
#include <profcore/profcore.h>

// Drops a name such as "0x10a0" or "libc.so.6+0x10a0", so that the address is looked up afresh. If that
// finds nothing, the function's start gives it the same name again.
static inline void location_drop_made_up_name(pc_location *location)
{
	if (location->symbol_count != 1 || !location->module || !(location->flags & PC_LOCATION_HAS_ADDRESS))
		return;
	const char *name = location->symbols[0].name, *plus = strrchr(name, '+');
	const char *number = plus ? plus + 1 : name;
	uint64_t start;
	if (!text_starts_with(number, "0x") || !text_to_number(number, 16, &start) || start > location->rel_addr)
		return;
	location->symbol_count = 0;
	if (start < location->rel_addr) {
		location->function_start = start;
		location->function_size = location->rel_addr - start + 1;
	}
}

// Turns the root [truncated] back into the flag, so that the summary counts it.
static inline void sample_flag_truncated_root(pc_sample_event *sample)
{
	if (sample->frame_count < 2)
		return;
	const pc_location *root = sample->frames[sample->frame_count - 1].location;
	if (root->symbol_count == 1 && text_equal(root->symbols[0].name, PC_TRUNCATED)) {
		sample->frame_count--;
		sample->flags |= PC_SAMPLE_TRUNCATED;
	}
}

// Without an id, nothing shows that a local file at the module's path is the one that ran. A key keeps
// the locators from taking it.
static inline void module_distrust_bare_path(pc_module *module)
{
	if (!module->code_id && !module->debug_id)
		module->file_key = module->path;
}

// 0, for none, if it does not fit.
static inline uint32_t line_number(uint64_t line)
{
	return line <= UINT32_MAX ? (uint32_t)line : 0;
}

// Sets one of the three common values, or else appends to `others`, which is sample->values.
static inline void sample_add_value(pc_sample_event *sample, pc_value *others, pc_value value)
{
	bool is_time = text_equal(value.unit, "nanoseconds");
	if (text_equal(value.name, PC_VALUE_SAMPLES) && text_equal(value.unit, "count"))
		sample->count = value.amount;
	else if (is_time && text_equal(value.name, PC_VALUE_CPU))
		sample->cpu_ns = value.amount;
	else if (is_time && text_equal(value.name, PC_VALUE_OFF_CPU))
		sample->off_cpu_ns = value.amount;
	else
		others[sample->value_count++] = value;
}

// The kind of a note in a file that stores none, as those of the first release do not.
static inline const char *note_kind_by_text(const char *text)
{
	if (text_matches(text, "*% of * have the root " PC_TRUNCATED ";*"))
		return PC_NOTE_TRUNCATED;
	if (text_matches(text, "*% of * that has no symbols*") ||
	    text_matches(text, "*% of * outside any known module") ||
	    text_matches(text, "modules that also lack symbols: *"))
		return PC_NOTE_UNNAMED;
	return NULL;
}

// `kind` is NULL where the file has none.
static inline void emit_stored_note(pc_sink *sink, const char *kind, const char *text)
{
	pc_note_event note = {PC_EVENT(pc_note_event, PC_EVENT_NOTE, 0), text,
	                      kind ? kind : note_kind_by_text(text)};
	sink->emit(sink, &note.header);
}

// 0 for a unit that is not one of time.
static inline uint64_t unit_ns(const char *unit)
{
	return text_equal(unit, "nanoseconds")    ? 1
	       : text_equal(unit, "microseconds") ? NS_PER_US
	       : text_equal(unit, "milliseconds") ? NS_PER_MS
	       : text_equal(unit, "seconds")      ? NS_PER_SECOND
	                                          : 0;
}

// From pprof's or OTLP's value, whose texts may be NULL. Times become nanoseconds.
static inline pc_value value_in_our_units(const char *name, const char *unit, uint64_t amount)
{
	uint64_t scale = unit_ns(unit);
	return (pc_value){name ? name : "value",
	                  scale  ? "nanoseconds"
	                  : unit ? unit
	                         : "count",
	                  (int64_t)(amount * MAX(scale, 1))};
}
