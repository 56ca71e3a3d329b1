// A function whose body includes another file has lines in both, and a profile has a row for each. The viewer
// would show them as two functions, so this finds the file where each such function starts.
#include "base/text.h"
#include "gecko.h"

// One machine-code function.
struct home {
	const pc_frame_row *first; // the frame with the lowest address
	const char *name, *file;
	bool is_in_doubt;
};

struct search {
	struct arena *arena;
	VEC(struct home *) asked;
	VEC(uint64_t) starts;
};

static const pc_function_row *function_of(const pc_profile *profile, const pc_frame_row *frame)
{
	return &profile->functions[profile->lines[frame->first_line].function];
}

static struct home *home_of(const pc_profile *profile, uint32_t row, struct map *homes, struct arena *arena)
{
	const pc_frame_row *frame = &profile->frames[row];
	const pc_function_row *function = function_of(profile, frame);
	if (!has_address(frame) || !frame->function_size || !function->file || frame->category == PC_CATEGORY_JIT)
		return NULL;
	struct map_slot *slot = map_insert(homes, (uint64_t)frame->module << 32 | frame->function_start);
	if (!slot->pointer)
		slot->pointer =
			arena_copy(arena, &(struct home){frame, function->name, function->file}, sizeof(struct home));
	struct home *home = slot->pointer;
	return text_equal(home->name, function->name) ? home : NULL;
}

static void take_start(void *context, size_t index, const pc_location *location)
{
	struct search *search = context;
	struct home *home = search->asked.items[index];
	const pc_symbol *symbol = location->symbol_count ? &location->symbols[location->symbol_count - 1] : NULL;
	if (symbol && symbol->file && text_equal(symbol->name, home->name))
		home->file = arena_text(search->arena, symbol->file);
}

// Where the module is not at hand, the earliest frame's file stands.
static void settle_doubts(const struct gecko *gecko, const struct map *homes, struct arena *arena)
{
	const pc_profile *profile = gecko->profile;
	AUTO_FREE struct search *searches = NEW_ARRAY(struct search, profile->module_count);
	map_each (slot, homes) {
		struct home *home = slot->pointer;
		if (home->is_in_doubt) {
			vec_push(&searches[home->first->module].asked, home);
			vec_push(&searches[home->first->module].starts, home->first->function_start);
		}
	}
	for (uint32_t module = 0; module < profile->module_count; module++) {
		struct search *search = &searches[module];
		search->arena = arena;
		if (search->starts.count)
			gecko->host->symbolize(gecko->host, profile->modules[module], search->starts.items,
			                       search->starts.count, take_start, search);
		vec_deinit(&search->asked);
		vec_deinit(&search->starts);
	}
}

const char **find_home_files(const struct gecko *gecko, struct arena *arena)
{
	const pc_profile *profile = gecko->profile;
	SCOPED(map) homes = {0};
	for (uint32_t row = 0; row < profile->frame_count; row++) {
		const pc_frame_row *frame = &profile->frames[row];
		const pc_function_row *function = function_of(profile, frame);
		uint32_t line = profile->lines[frame->first_line].line;
		struct home *home = home_of(profile, row, &homes, arena);
		if (!home)
			continue;
		home->is_in_doubt |= !text_equal(home->file, function->file) || (line && line < function->line);
		if (frame->address < home->first->address)
			*home = (struct home){frame, home->name, function->file, home->is_in_doubt};
	}
	settle_doubts(gecko, &homes, arena);
	const char **files = arena_alloc(arena, profile->frame_count, sizeof *files);
	for (uint32_t row = 0; row < profile->frame_count; row++) {
		const struct home *home = home_of(profile, row, &homes, arena);
		files[row] = home ? home->file : function_of(profile, &profile->frames[row])->file;
	}
	return files;
}
