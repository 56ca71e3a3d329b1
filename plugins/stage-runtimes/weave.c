#include "weave.h"

// The script's frames come in groups, one for each call of the interpreter's loop. A group's host is the
// index of that call's native frame.
typedef VEC(size_t) hosts;

static bool ends_group(const pc_script_stack *script, size_t index)
{
	return (script->frames[index].flags & PC_SCRIPT_ENTRY) || index + 1 == script->frame_count;
}

static bool holds(const placed_frames *native, size_t index, uint64_t stack_addr)
{
	const struct placed_frame *frame = &native->items[index];
	return index + 1 < native->count && frame->role != PC_CODE_FOREIGN && frame->sp &&
	       frame->sp <= stack_addr && stack_addr < frame[1].sp;
}

// Groups beyond the end of a native stack that was cut get the host `native->count`.
static bool place_by_address(const struct weaving *weaving, hosts *found)
{
	const placed_frames *native = weaving->native;
	size_t host = 0;
	found->count = 0;
	for (size_t i = 0; i < weaving->script->frame_count; i++) {
		if (!ends_group(weaving->script, i))
			continue;
		uint64_t stack_addr = weaving->script->frames[i].stack_addr;
		while (host < native->count && !holds(native, host, stack_addr))
			host++;
		if (host == native->count && (weaving->native_is_whole || !stack_addr || !found->count))
			return false;
		vec_push(found, host);
	}
	return true;
}

static bool place_by_count(const struct weaving *weaving, hosts *found)
{
	size_t group_count = 0;
	for (size_t i = 0; i < weaving->script->frame_count; i++)
		group_count += ends_group(weaving->script, i);
	found->count = 0;
	for (size_t i = 0; i < weaving->native->count; i++)
		if (weaving->native->items[i].role == PC_CODE_LOOP)
			vec_push(found, i);
	return weaving->native_is_whole && weaving->script_is_whole && found->count == group_count;
}

// Adds the native frames from `start` up to `end` that are shown. The thread's entry point always is.
static void add_native(const struct weaving *weaving, size_t start, size_t end, placed_frames *out)
{
	const placed_frames *native = weaving->native;
	for (size_t i = start; i < end; i++)
		if (native->items[i].role == PC_CODE_FOREIGN || (weaving->native_is_whole && i + 1 == native->count))
			out->items[out->count++] = native->items[i];
}

static inline void add_location(const struct weaving *weaving, const pc_location *location, size_t host,
                                placed_frames *out)
{
	uint64_t sp = host < weaving->native->count ? weaving->native->items[host].sp : 0;
	if (location)
		out->items[out->count++] = (struct placed_frame){{PC_FRAME_LOCATION, .location = location}, sp};
}

// These give the first native frame that is outside all of the script's.
static size_t add_in_groups(const struct weaving *weaving, const hosts *found, placed_frames *out)
{
	size_t done = 0, group = 0;
	for (size_t i = 0; i < weaving->script->frame_count; i++) {
		size_t host = found->items[group];
		add_native(weaving, done, host, out);
		if (host == weaving->native->count && done < host)
			add_location(weaving, weaving->gap, host, out);
		done = host;
		add_location(weaving, weaving->script->frames[i].location, host, out);
		group += ends_group(weaving->script, i);
	}
	return done;
}

// Without hosts, the script's frames stay together. Other code that lies among the interpreter's frames
// then has no certain place, and is left out.
static size_t add_as_one(const struct weaving *weaving, placed_frames *out)
{
	const placed_frames *native = weaving->native;
	size_t count = native->count - (weaving->native_is_whole && native->count), start = 0;
	while (start < count && native->items[start].role == PC_CODE_FOREIGN)
		start++;
	size_t past_loops = 0, past_internal = start;
	for (size_t i = start; i < count; i++) {
		past_loops = native->items[i].role == PC_CODE_LOOP ? i + 1 : past_loops;
		past_internal = native->items[i].role != PC_CODE_FOREIGN ? i + 1 : past_internal;
	}
	size_t end = !weaving->native_is_whole ? count : past_loops ? past_loops : past_internal;
	bool has_gap = start == count && !weaving->native_is_whole;
	for (size_t i = start; i < end; i++)
		has_gap |= native->items[i].role == PC_CODE_FOREIGN;
	add_native(weaving, 0, start, out);
	add_location(weaving, has_gap ? weaving->gap : NULL, start, out);
	for (size_t i = 0; i < weaving->script->frame_count; i++)
		add_location(weaving, weaving->script->frames[i].location, start, out);
	return end;
}

void weave(const struct weaving *weaving, placed_frames *out)
{
	hosts found = {0};
	out->count = 0;
	vec_reserve(out, weaving->native->count + weaving->script->frame_count + 1); // the last for a gap
	size_t done = place_by_address(weaving, &found) || place_by_count(weaving, &found)
	                  ? add_in_groups(weaving, &found, out)
	                  : add_as_one(weaving, out);
	if (weaving->script_is_whole)
		add_native(weaving, done, weaving->native->count, out);
	vec_deinit(&found);
}
