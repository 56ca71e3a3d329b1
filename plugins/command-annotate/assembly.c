// The machine code that holds the function: its own, and that of functions it was inlined into.
#include "annotation.h"

#include "base/text.h"
#include "listing/disassembly.h"

#define BODIES_SHOWN 3

// One machine-code function.
struct body {
	uint32_t module;
	uint64_t start, size;
	const char *name;
};

struct code {
	const struct annotation *annotation;
	VEC(struct body) bodies;
	uint32_t *body_of_frame; // NO_ROW for frames outside the function
	uint32_t body;           // being shown
	struct disassembly disassembly;
	const char **places; // "FILE:LINE" for each instruction, or NULL
};

static void take_bounds(void *context, size_t index, const pc_location *location)
{
	struct body *body = context;
	body->start = location->function_start;
	body->size = location->function_size;
}

static uint32_t find_body(struct code *code, const pc_frame_row *frame)
{
	const struct annotation *annotation = code->annotation;
	const pc_profile *profile = annotation->profile;
	bool is_in_function = false;
	for (uint32_t level = 0; level < frame->line_count; level++)
		is_in_function |= annotation_line(annotation, frame, level) != NULL;
	if (!is_in_function || frame->module == PC_NO_ROW || !(frame->flags & PC_FRAME_HAS_ADDRESS))
		return NO_ROW;
	vec_each (known, &code->bodies)
		if (known->module == frame->module && frame->address - known->start < known->size)
			return (uint32_t)(known - code->bodies.items);

	struct body body = {frame->module, frame->function_start, frame->function_size,
	                    profile->functions[profile->lines[frame->first_line].function].name};
	if (!body.size) // not every format keeps the bounds
		annotation->host->symbolize(annotation->host, profile->modules[frame->module], &frame->address, 1,
		                            take_bounds, &body);
	if (frame->address - body.start >= body.size)
		return NO_ROW;
	vec_push(&code->bodies, body);
	return (uint32_t)code->bodies.count - 1;
}

// Code has no levels, so a frame counts once, where self is counted.
static uint32_t body_of_frame(const void *context, const pc_frame_row *frame, uint32_t level)
{
	const struct code *code = context;
	return level + 1 == frame->line_count ? code->body_of_frame[frame - code->annotation->profile->frames]
	                                      : NO_ROW;
}

static int compare_to_instruction(const void *key, const void *item)
{
	const struct instruction *instruction = item;
	uint64_t address = *(const uint64_t *)key;
	return address < instruction->rel_addr ? -1 : address - instruction->rel_addr >= instruction->size;
}

static uint32_t instruction_of_frame(const void *context, const pc_frame_row *frame, uint32_t level)
{
	const struct code *code = context;
	const struct instruction *all = code->disassembly.instructions.items;
	if (body_of_frame(code, frame, level) != code->body)
		return NO_ROW;
	const struct instruction *found = bsearch(&frame->address, all, code->disassembly.instructions.count,
	                                          sizeof *all, compare_to_instruction);
	return found ? (uint32_t)(found - all) : NO_ROW;
}

static void take_place(void *context, size_t index, const pc_location *location)
{
	struct code *code = context;
	const pc_symbol *symbol = location->symbols;
	if (location->symbol_count && symbol->file && symbol->line)
		code->places[index] =
			arena_format(&code->disassembly.arena, "%s:%" PRIu32, text_file_name(symbol->file), symbol->line);
}

static void add_instruction(const void *context, size_t row, struct buffer *out)
{
	const struct code *code = context;
	const struct instruction *instruction = &code->disassembly.instructions.items[row];
	const char *place = code->places[row];
	AUTO_FREE char *text = text_format("%6" PRIx64 "  %-*s%s%s", instruction->rel_addr, place ? 44 : 0,
	                                   instruction->text, place ? "  ; " : "", place ? place : "");
	text_add_printable(out, text);
}

static void add_body(struct code *code)
{
	const struct annotation *annotation = code->annotation;
	const struct body *body = &code->bodies.items[code->body];
	const pc_module *module = annotation->profile->modules[body->module];
	AUTO_FREE char *heading = text_format("Assembly: %s  (%s)", body->name, module->name);
	buffer_add_char(annotation->out, '\n');
	text_add_printable(annotation->out, heading);
	buffer_add_char(annotation->out, '\n');
	pc_error error;
	if (!disassembly_init(&code->disassembly, annotation->host, module, body->start, body->size, &error)) {
		annotation_add_excuse(annotation, &error);
		return;
	}
	size_t count = code->disassembly.instructions.count;
	AUTO_FREE uint64_t *addresses = NEW_ARRAY(uint64_t, count);
	for (size_t i = 0; i < count; i++)
		addresses[i] = code->disassembly.instructions.items[i].rel_addr;
	code->places = arena_alloc(&code->disassembly.arena, count, sizeof *code->places);
	annotation->host->symbolize(annotation->host, module, addresses, count, take_place, code);

	AUTO_FREE struct spot *spots = NEW_ARRAY(struct spot, count);
	frame_tree_tally(annotation->frames, instruction_of_frame, code, spots);
	annotation_add_rows(annotation, spots, count, add_instruction, code);
	if (code->disassembly.size < body->size)
		buffer_format(annotation->out, "  The last %" PRIu64 " bytes are not shown.\n",
		              body->size - code->disassembly.size);
	disassembly_deinit(&code->disassembly);
}

void annotation_add_assembly(const struct annotation *annotation)
{
	const pc_profile *profile = annotation->profile;
	AUTO_FREE uint32_t *rows = NEW_ARRAY(uint32_t, profile->frame_count);
	struct code code = {annotation, .body_of_frame = rows};
	for (uint32_t i = 0; i < profile->frame_count; i++)
		rows[i] = find_body(&code, &profile->frames[i]);

	AUTO_FREE struct spot *spots = NEW_ARRAY(struct spot, code.bodies.count);
	AUTO_FREE int64_t *totals = NEW_ARRAY(int64_t, code.bodies.count);
	frame_tree_tally(annotation->frames, body_of_frame, &code, spots);
	for (size_t i = 0; i < code.bodies.count; i++)
		totals[i] = spots[i].total;
	SCOPED(ranking) ranking = {0};
	ranking_init(&ranking, totals, code.bodies.count);
	size_t shown = annotation->is_full ? ranking.count : MIN(ranking.count, BODIES_SHOWN);
	for (size_t i = 0; i < shown; i++) {
		code.body = ranking.items[i].row;
		add_body(&code);
	}
	if (shown < ranking.count)
		buffer_format(annotation->out, "\nIt has code in %zu more places; --full shows them.\n",
		              ranking.count - shown);
	if (!ranking.count)
		buffer_add_text(
			annotation->out,
			"\nAssembly: unknown; the profile has no addresses for it, or its binary was not found\n");
	vec_deinit(&code.bodies);
}
