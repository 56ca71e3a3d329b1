#include "stacks.h"

void stacks_deinit(struct stacks *stacks)
{
	namer_deinit(&stacks->namer);
	call_tree_deinit(&stacks->tree);
	map_deinit(&stacks->row_at);
	frame_list_deinit(&stacks->frames);
}

char *java_name(const char *class_name)
{
	char *name = text_copy(class_name);
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	return name;
}

static pc_frame name_frame(struct stacks *stacks, struct jfr_value method, uint32_t line, const char *kind)
{
	struct jfr_chunk *chunk = stacks->chunk;
	const char *owner = jfr_text(chunk, jfr_get(chunk, method, "type"), "name");
	struct printed_frame printed = {jfr_text(chunk, method, "name")};
	// async-profiler writes native code as a method of its library, with a return type that Java lacks.
	if (!*owner || text_ends_with(jfr_text(chunk, method, "descriptor"), ")L;")) {
		printed.module = *owner ? owner : NULL;
		printed.category = text_equal(kind, "Kernel") ? PC_CATEGORY_KERNEL : PC_CATEGORY_USER;
		return namer_frame(&stacks->namer, &printed);
	}
	AUTO_FREE char *class_name = java_name(owner);
	AUTO_FREE char *name = text_format("%s.%s", class_name, printed.name);
	return namer_frame(&stacks->namer, &(struct printed_frame){name, .language = PC_LANGUAGE_JAVA,
	                                                           .line = line, .category = PC_CATEGORY_JIT});
}

static pc_frame read_frame(struct stacks *stacks, struct jfr_value frame)
{
	struct jfr_value method = jfr_get(stacks->chunk, frame, "method");
	int32_t line = (int32_t)jfr_number(stacks->chunk, frame, "lineNumber");
	char key[48];
	snprintf(key, sizeof key, "%" PRIx64 " %" PRId32, (uint64_t)method.offset, line);
	pc_frame *known = namer_remembered(&stacks->namer, key);
	if (!known->location)
		*known = name_frame(stacks, method, (uint32_t)MAX(line, 0), jfr_text(stacks->chunk, frame, "type"));
	return *known;
}

bool stacks_add(struct stacks *stacks, struct jfr_value trace, uint32_t *row, pc_error *error)
{
	const struct map_slot *known = map_find(&stacks->row_at, trace.offset);
	if (known) {
		*row = (uint32_t)known->number;
		return true;
	}
	stacks->frames.count = 0;
	struct jfr_array frames = jfr_array(stacks->chunk, trace, "frames");
	if (!frame_count_check((size_t)MIN(frames.count, PC_MAX_FRAMES), error))
		return false;
	for (struct jfr_value frame; jfr_next_item(stacks->chunk, &frames, &frame);)
		vec_push(&stacks->frames, read_frame(stacks, frame));
	frame_list_reverse(&stacks->frames);
	*row = jfr_number(stacks->chunk, trace, "truncated") ? CALL_TREE_TRUNCATED : CALL_TREE_ROOT;
	vec_each (frame, &stacks->frames)
		if (!call_tree_add(&stacks->tree, row, frame->location, error))
			return false;
	map_insert(&stacks->row_at, trace.offset)->number = *row;
	return true;
}
