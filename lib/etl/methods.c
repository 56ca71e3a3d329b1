// Names for the code that .NET compiles as it runs, from the runtime's own events.
#include "base/text.h"
#include "etl/internal.h"

enum {
	LONGEST_SEARCH = 1024 // among the methods that start before an address
};

bool etl_decode_method(struct etl_decoder *decoder, const struct etl_record *record)
{
	struct cursor fields = cursor_at(record->payload, 16); // after the ids of the method and its module
	struct method method = {.pid = record->pid, .ticks = record->ticks, .start = cursor_u64(&fields)};
	method.size = cursor_u32(&fields);
	cursor_skip(&fields, 8); // a token and flags
	AUTO_FREE char *type = etl_read_wide_text(&fields);
	AUTO_FREE char *name = etl_read_wide_text(&fields);
	if (!name)
		return false;
	bool is_rundown = record->group == ETL_GROUP_DOTNET_RUNDOWN;
	method.names_later = is_rundown || record->opcode == ETL_METHOD_LOAD;
	method.names_earlier = is_rundown || record->opcode == ETL_METHOD_UNLOAD;
	method.process_start_ticks = etl_process(decoder, record->pid)->start_ticks;
	method.name = arena_format(&decoder->method_names, "%s%s%s", type ? type : "", type ? "." : "", name);
	decoder->largest_method = MAX(decoder->largest_method, method.size);
	decoder->methods_are_sorted = false;
	vec_push(&decoder->methods, method);
	return true;
}

static int compare_methods(const void *a, const void *b)
{
	const struct method *first = a, *second = b;
	return first->pid != second->pid ? COMPARE(first->pid, second->pid)
	                                 : COMPARE(first->start, second->start);
}

const char *etl_method_name(struct etl_decoder *decoder, const struct item *item, uint64_t abs_addr)
{
	if (!decoder->methods_are_sorted)
		vec_sort(&decoder->methods, compare_methods);
	decoder->methods_are_sorted = true;
	size_t low = 0;
	for (size_t high = decoder->methods.count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (compare_methods(&decoder->methods.items[middle],
		                    &(struct method){item->pid, .start = abs_addr}) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	// Memory is reused, so only the events nearest in time say what was there.
	const struct method *before = NULL, *after = NULL;
	for (size_t i = low; i && low - i < LONGEST_SEARCH; i--) {
		const struct method *method = &decoder->methods.items[i - 1];
		if (method->pid != item->pid || abs_addr - method->start >= decoder->largest_method)
			break;
		if (abs_addr - method->start >= method->size ||
		    method->process_start_ticks != item->sample.process_start_ticks)
			continue;
		if (method->ticks <= item->ticks && (!before || method->ticks > before->ticks))
			before = method;
		if (method->ticks > item->ticks && (!after || method->ticks < after->ticks))
			after = method;
	}
	return before && before->names_later ? before->name : after && after->names_earlier ? after->name : NULL;
}
