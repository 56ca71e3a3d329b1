#include "profile.h"

#include "code/prefetch.h"
#include "os/system.h"

// Code without a symbol is named after its function's start where that is known, so that its
// samples still add up, and never after a neighbour.
static const char *name_from_address(struct window *window, const pc_location *location, bool is_absolute)
{
	uint64_t address = location->function_size ? location->function_start : location->rel_addr;
	const char *module = location->module ? location->module->name : NULL;
	if (!module && !address) // an unwinder knows that a frame is here, and no more
		return window_text(window, "[unknown frame]");
	AUTO_FREE char *name = !(location->flags & PC_LOCATION_HAS_ADDRESS) ? text_copy(module)
	                       : module && !is_absolute ? text_format("%s+0x%" PRIx64, module, address)
	                                                : text_format("0x%" PRIx64, address);
	return window_text(window, name);
}

static void keep(struct profile *profile, uint32_t row, const pc_location *location, bool maps_sources)
{
	struct window *window = profile->window;
	const struct frame *frame = &window->stacks.frames.items[row];
	struct named_frame *named = &profile->named[row];
	*named = (struct named_frame){*location, !location->symbol_count};
	pc_symbol *symbols = arena_alloc(&window->arena, MAX(location->symbol_count, 1), sizeof *symbols);
	SCOPED(buffer) mapped = {0};
	for (size_t i = 0; i < location->symbol_count; i++) {
		pc_symbol symbol = location->symbols[i];
		const char *file =
			maps_sources ? symbols_map_source(profile->maker->code, symbol.file, &mapped) : symbol.file;
		symbols[i] = (pc_symbol){window_text(window, symbol.name), window_text(window, symbol.linkage_name),
		                         window_text(window, file), symbol.line, symbol.function_line};
	}
	uint32_t kind = location->module ? location->module->kind : PC_MODULE_FILE;
	if (named->is_unnamed)
		symbols[0].name = name_from_address(window, location,
		                                    kind == PC_MODULE_JIT && !frame->is_placed && !frame->location);
	named->location.symbols = symbols;
	named->location.language = window_text(window, location->language);
	named->location.symbol_count = MAX(location->symbol_count, 1);
	named->location.category = frame->location ? frame->location->category : PC_CATEGORY_USER;
	if (named->location.category == PC_CATEGORY_USER && kind != PC_MODULE_FILE)
		named->location.category = kind == PC_MODULE_KERNEL ? PC_CATEGORY_KERNEL : PC_CATEGORY_JIT;
}

struct answer {
	struct profile *profile;
	uint32_t row;
};

static void keep_answer(void *context, size_t index, const pc_location *location)
{
	const struct answer *answer = context;
	const pc_location *given = answer->profile->window->stacks.frames.items[answer->row].location;
	keep(answer->profile, answer->row,
	     given && !location->symbol_count && !location->function_size ? given : location, false);
}

void profile_name_frames(struct profile *profile)
{
	struct window *window = profile->window;
	const struct stacks *stacks = &window->stacks;
	AUTO_FREE bool *used_nodes = window_used_nodes(window);
	AUTO_FREE bool *used = NEW_ARRAY(bool, stacks->frames.count);
	for (size_t node = 0; node < stacks->nodes.count; node++)
		used[stacks->nodes.items[node].frame] |= used_nodes[node];

	SCOPED(batches) batches = {0};
	uint64_t rel_addr;
	for (size_t row = 0; row < stacks->frames.count; row++) {
		struct module *module = used[row] ? frame_lookup_module(&stacks->frames.items[row], &rel_addr) : NULL;
		if (module)
			batches_add(&batches, module, rel_addr);
	}
	batches_look_up(profile->maker->code, &batches);
	if (batches.list.count && requests_interrupted())
		window_add_note(window, "looking up symbols was interrupted, so some frames have only addresses");

	profile->named = NEW_ARRAY(struct named_frame, stacks->frames.count);
	for (uint32_t row = 0; row < stacks->frames.count; row++) {
		const struct frame *frame = &stacks->frames.items[row];
		struct module *module = frame_lookup_module(frame, &rel_addr);
		pc_location bare = {sizeof bare, PC_LOCATION_HAS_ADDRESS,
		                    frame->module ? &frame->module->about : NULL, rel_addr};
		if (used[row] && module)
			symbols_lookup(profile->maker->code, module, &rel_addr, 1, keep_answer,
			               &(struct answer){profile, row});
		else if (used[row])
			keep(profile, row, frame->location ? frame->location : &bare, true);
	}
}
