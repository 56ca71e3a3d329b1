#include "profile.h"

// What a frame or a node turns into during a span of time. Zero is an empty span.
struct translation {
	uint64_t from_ns, until_ns;
	uint32_t row;
};

struct placer {
	struct code *code;
	struct window *window;
	struct translation *frames, *nodes;
	VEC(uint32_t) path;
};

static bool holds_at(const struct translation *translation, uint64_t time_ns)
{
	return translation->from_ns <= time_ns && time_ns < translation->until_ns;
}

static struct translation translate_frame(struct placer *placer, uint32_t row, uint64_t time_ns)
{
	struct translation *known = &placer->frames[row];
	if (holds_at(known, time_ns))
		return *known;
	struct frame frame = placer->window->stacks.frames.items[row];
	pc_placement placement = {.until_ns = UINT64_MAX};
	if (frame.module && frame.module->about.kind == PC_MODULE_JIT &&
	    symbols_place(placer->code, frame.module, frame.address, time_ns, &placement))
		row = stacks_frame(&placer->window->stacks,
		                   (struct frame){NULL, frame.module, placement.rel_addr, true});
	return *known = (struct translation){placement.from_ns, placement.until_ns, row};
}

static uint32_t translate_stack(struct placer *placer, uint32_t leaf, uint64_t time_ns)
{
	struct stacks *stacks = &placer->window->stacks;
	uint32_t node = leaf;
	for (; node != PC_NO_ROW && !holds_at(&placer->nodes[node], time_ns);
	     node = stacks->nodes.items[node].parent)
		vec_push(&placer->path, node);
	struct translation above =
		node == PC_NO_ROW ? (struct translation){0, UINT64_MAX, PC_NO_ROW} : placer->nodes[node];
	while (placer->path.count) {
		node = placer->path.items[--placer->path.count];
		struct translation frame = translate_frame(placer, stacks->nodes.items[node].frame, time_ns);
		above = placer->nodes[node] =
			(struct translation){MAX(above.from_ns, frame.from_ns), MIN(above.until_ns, frame.until_ns),
		                         stacks_node(stacks, above.row, frame.row)};
	}
	return above.row;
}

void profile_place_jit(struct profile *profile)
{
	struct window *window = profile->window;
	if (!window->stacks.has_jit)
		return;
	struct placer placer = {profile->maker->code, window,
	                        NEW_ARRAY(struct translation, window->stacks.frames.count),
	                        NEW_ARRAY(struct translation, window->stacks.nodes.count)};
	vec_each (sample, &window->samples)
		sample->stack = translate_stack(&placer, sample->stack, sample->time_ns);
	free(placer.frames);
	free(placer.nodes);
	vec_deinit(&placer.path);
}
