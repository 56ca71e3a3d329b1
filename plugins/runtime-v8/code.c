// From an address to the machine code that holds it. A closure would not do: it points to its newest code,
// and frames may be in older code. But instructions follow a header, which is found by searching backwards.
#include "v8.h"

#define FOREIGN_PAGE_LIFETIME_NS NS_PER_SECOND

enum {
	SMALLEST_PAGE = 4096,
	LARGEST_CODE = 1 << 20,
	CODE_ALIGNMENT = 32,
	MOST_FOREIGN_PAGES = 1 << 14,
	LONGEST_PROLOGUE = 256,
	KIND_BITS = 15,
	EXIT_SIZE = 4,
};

// In the deoptimization data, counted from the literals.
enum {
	DETAILS_ID = 3,
	DETAILS_FUNCTION = 4,
	DETAILS_EXITS_START = 6,
	DETAILS_EXITS = 9,
};

// The kinds of code up to this one are builtins of one sort or another.
enum {
	REGEXP_KIND = 3
};

struct detour {
	uint32_t exit_offset, return_offset;
};

struct baseline_step {
	uint32_t code_end;
	int32_t bytecode_offset;
};

static uint64_t search_for_header(const struct v8 *v8, uint64_t pc)
{
	const struct layout *layout = &v8->layout;
	uint32_t type = layout->fixed.stream_code ? layout->stream_type : layout->code_type;
	uint64_t header = pc - pc % CODE_ALIGNMENT - layout->stream_start, page = 1;
	uint64_t words[SMALLEST_PAGE / WORD_SIZE];
	for (; header < pc && pc - header < LARGEST_CODE; header -= CODE_ALIGNMENT) {
		if (page != header - header % SMALLEST_PAGE) {
			page = header - header % SMALLEST_PAGE;
			if (!v8->process->read(v8->process, page, words, sizeof words))
				break;
		}
		if (map_type(v8, words[(header - page) / WORD_SIZE]) == type)
			return header;
	}
	return 0;
}

// A search in vain is slow, as in WebAssembly.
static uint64_t find_header(struct v8 *v8, uint64_t pc)
{
	const struct map_slot *failure = map_find(&v8->foreign_pages, pc / SMALLEST_PAGE);
	if (failure && v8->sample_ns < failure->number + FOREIGN_PAGE_LIFETIME_NS)
		return 0;
	uint64_t header = search_for_header(v8, pc);
	if (v8->foreign_pages.count == MOST_FOREIGN_PAGES)
		map_deinit(&v8->foreign_pages);
	if (!header && target_word(v8->process, pc))
		map_insert(&v8->foreign_pages, pc / SMALLEST_PAGE)->number = v8->sample_ns;
	return header;
}

static uint64_t witness_field(const struct v8 *v8, struct code *code, uint64_t object, uint64_t offset)
{
	uint64_t value = object_field(v8, object, offset);
	fact_witness_word(&code->fact, object - 1 + offset, value);
	return value;
}

static bool read_maglev(struct v8 *v8, struct code *code, const struct function *function, uint64_t details)
{
	maglev_frames frames = {0};
	VEC(struct detour) detours = {0};
	bool is_read = maglev_read(v8, code, details, &frames) &&
	               origin_read_maglev(v8, &code->fact, function, &frames, details, &code->origin);
	vec_each (frame, &frames)
		vec_push(&detours, (struct detour){frame->exit_offset, frame->return_offset});
	code->detours = fact_keep(&code->fact, detours.items, detours.count * sizeof *detours.items);
	vec_deinit(&frames);
	vec_deinit(&detours);
	return is_read;
}

static bool read_optimized(struct v8 *v8, struct code *code, uint64_t details, uint64_t positions,
                           bool is_maglev)
{
	uint64_t literals = v8->layout.fixed.details_literals;
	const struct function *function = function_at(v8, array_item(v8, details, literals + DETAILS_FUNCTION));
	if (!function)
		return false;
	code->function_identity = function->fact.identity;
	code->fact.identity =
		hash_mix(code->function_identity,
	             witness_field(v8, code, details, ARRAY_ITEMS + (literals + DETAILS_ID) * WORD_SIZE));
	int32_t exits_start = integer_of(array_item(v8, details, literals + DETAILS_EXITS_START));
	uint64_t length = (uint32_t)integer_of(object_field(v8, details, ARRAY_LENGTH)),
			 first = literals + DETAILS_EXITS;
	code->exits_start =
		exits_start > 0 && length > first ? code->start + (uint64_t)exits_start : code->end + 1;
	code->exits = fact_read(&code->fact, v8->process, details - 1 + ARRAY_ITEMS + first * WORD_SIZE,
	                        (length - first) * WORD_SIZE);
	return is_maglev ? read_maglev(v8, code, function, details)
	                 : origin_read(v8, &code->fact, function, positions, details, &code->origin);
}

// The table has the size of the prologue, and then that of the code for each instruction of the bytecode.
static bool read_baseline(struct v8 *v8, struct code *code, uint64_t bytecode, uint64_t sizes)
{
	SCOPED(buffer) copy = {0};
	if (object_type(v8, bytecode) == v8->layout.interpreter_data_type)
		bytecode = object_field(v8, bytecode, WORD_SIZE);
	if (!bytes_read(v8, sizes, &copy))
		return false;
	struct cursor table = cursor_of(buffer_span(&copy));
	uint32_t end = (uint32_t)cursor_uleb(&table);
	offsets instructions = {0};
	VEC(struct baseline_step) steps = {0};
	code->frame_start = code->start + end;
	bytecode_split(v8, code->bytecode = bytecode, &instructions);
	vec_each (offset, &instructions) {
		end += (uint32_t)cursor_uleb(&table);
		vec_push(&steps, (struct baseline_step){end, (int32_t)*offset});
	}
	code->steps = fact_keep(&code->fact, steps.items, steps.count * sizeof *steps.items);
	code->fact.identity = hash_bytes(code->end, copy.data, copy.size);
	vec_deinit(&instructions);
	vec_deinit(&steps);
	return true;
}

static bool read_details(struct v8 *v8, struct code *code)
{
	const struct layout *layout = &v8->layout;
	uint64_t kind = object_field(v8, code->object, layout->fixed.code_flags) & KIND_BITS;
	uint64_t details = witness_field(v8, code, code->object, layout->fixed.code_details);
	uint64_t table = witness_field(v8, code, code->object, layout->fixed.code_details + WORD_SIZE);
	if (kind == layout->baseline_kind) {
		code->kind = CODE_BASELINE;
		return read_baseline(v8, code, details, table);
	}
	SCOPED(buffer) prologue = {0};
	target_bytes(v8->process, code->start, MIN(code->end - code->start, LONGEST_PROLOGUE), LONGEST_PROLOGUE,
	             &prologue);
	size_t frame_start = code_frame_start(v8->process->arch, buffer_span(&prologue));
	code->frame_start = code->start + frame_start;
	code->kind = kind > layout->baseline_kind ? CODE_OPTIMIZED
	             : kind == REGEXP_KIND        ? CODE_REGEXP
	                                          : CODE_BUILTIN;
	return code->kind != CODE_OPTIMIZED ||
	       read_optimized(v8, code, details, table, kind == layout->baseline_kind + 1);
}

static struct code *read_code(struct v8 *v8, uint64_t header)
{
	const struct version_layout *fixed = &v8->layout.fixed;
	struct code *code = facts_begin(&v8->facts, sizeof *code, header);
	witness_field(v8, code, header + 1, 0);
	code->object = fixed->stream_code ? witness_field(v8, code, header + 1, fixed->stream_code) : header + 1;
	code->start = header + v8->layout.stream_start;
	code->end = code->start + (uint32_t)object_field(v8, code->object, fixed->code_size);
	if (object_type(v8, code->object) != v8->layout.code_type || !read_details(v8, code))
		return NULL;
	facts_add(&v8->facts, FACT_CODE, &code->fact);
	return code;
}

static bool code_holds(const struct code *code, uint64_t pc)
{
	return code && pc >= code->start && pc <= code->end;
}

struct code *code_at(struct v8 *v8, uint64_t pc, struct code_site **found)
{
	struct code_site *site = *found = code_sites_at(&v8->sites, pc);
	struct code *code = facts_find(&v8->facts, FACT_CODE, site->code_addr, v8->sample_ns);
	if (!code || code->fact.serial != site->code_serial) {
		uint64_t header = find_header(v8, pc);
		code = facts_find(&v8->facts, FACT_CODE, header, FACTS_NOW);
		if (header && !code)
			code = read_code(v8, header);
		if (!code_holds(code, pc))
			return NULL;
		*site = (struct code_site){header, code->fact.serial, code_follows_call(v8->process, pc)};
	}
	return code->fact.doubted_until_ns <= v8->sample_ns ? code : NULL;
}

int64_t code_bytecode_offset(const struct code *code, uint64_t pc)
{
	const struct baseline_step *steps = (const void *)code->steps.data;
	size_t count = code->steps.size / sizeof *steps, low = 0, high = count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (steps[middle].code_end <= pc - code->start)
			low = middle + 1;
		else
			high = middle;
	}
	return pc < code->frame_start ? -1 : low < count ? steps[low].bytecode_offset : NO_OFFSET;
}

int32_t code_exit_field(const struct code *code, uint64_t index, enum exit_field field)
{
	return integer_of(field_of(code->exits, (index * EXIT_FIELD_COUNT + field) * WORD_SIZE, WORD_SIZE));
}

uint64_t code_address_before_exit(const struct code *code, uint64_t exit)
{
	const struct detour *detours = (const void *)code->detours.data;
	for (size_t i = 0; i < code->detours.size / sizeof *detours; i++)
		if (code->start + detours[i].exit_offset == exit)
			return code->start + detours[i].return_offset;
	uint64_t index = (exit - code->exits_start) / EXIT_SIZE;
	uint64_t pc = code->start + (uint32_t)code_exit_field(code, index, EXIT_RETURN_OFFSET);
	return pc > code->start && pc < code->exits_start ? pc : 0;
}
