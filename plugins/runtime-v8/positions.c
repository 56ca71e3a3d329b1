// From an offset in code or bytecode to lines and inlined functions. All of a table is turned into lines when
// it is first seen, as what it points to may move or die.
#include "v8.h"

enum {
	MOST_CALLS = 1024,
	MOST_NESTED = 64,
	LITERALS_TO_CALLS = 5, // in the deoptimization data
	CALL_RECORD_SIZE = 16,
	WEAK_TAG = 2,
};

struct inlined_call {
	pc_symbol symbol;
	struct place_in_source caller;
};

struct position_row {
	int32_t offset;
	struct place_in_source place;
};

struct reading {
	struct v8 *v8;
	struct fact *owner;
	VEC(struct inlined_call) calls;
	VEC(const struct script *) scripts; // of each call
	VEC(struct position_row) rows;
	struct map bytecodes, call_numbers; // for Maglev: by literal; by literal and caller
};

static void reading_deinit(struct reading *reading)
{
	vec_deinit(&reading->calls);
	vec_deinit(&reading->scripts);
	vec_deinit(&reading->rows);
	map_deinit(&reading->bytecodes);
	map_deinit(&reading->call_numbers);
}

// From the lowest bit: whether it is outside any script; 30 bits of position, from 1; 16 bits for the call.
static struct place_in_source place_of(const struct reading *reading, uint64_t packed)
{
	uint32_t position = packed >> 1 & 0x3fffffff, call = packed >> 31 & 0xffff;
	bool has_line = !(packed & 1) && position && call < reading->scripts.count;
	return (struct place_in_source){has_line ? script_line(reading->scripts.items[call], position - 1) : 0,
	                                call};
}

static bool add_call(struct reading *reading, const struct function *function, uint64_t packed_caller)
{
	const struct script *script = function ? script_at(reading->v8, function->script) : NULL;
	if (!script)
		return false;
	struct inlined_call call = {symbol_keep(function->symbol, reading->owner),
	                            place_of(reading, packed_caller)};
	vec_push(&reading->calls, call);
	vec_push(&reading->scripts, script);
	return true;
}

static const struct function *literal_function(struct v8 *v8, uint64_t literals, uint64_t index)
{
	return function_at(v8, array_item(v8, literals, index) & ~(uint64_t)WEAK_TAG);
}

// Each record has the place of the call, and the index of its function among the literals, or -1 for
// recursion.
static bool add_inlined_calls(struct reading *reading, const struct function *outer, uint64_t details)
{
	struct v8 *v8 = reading->v8;
	unsigned index = v8->layout.fixed.details_literals;
	uint64_t literals = array_item(v8, details, index);
	SCOPED(buffer) copy = {0};
	if (!bytes_read(v8, array_item(v8, details, index + LITERALS_TO_CALLS), &copy) ||
	    copy.size > MOST_CALLS * CALL_RECORD_SIZE)
		return false;
	for (size_t at = 0; at + CALL_RECORD_SIZE <= copy.size; at += CALL_RECORD_SIZE) {
		uint64_t literal = field_of(buffer_span(&copy), at + WORD_SIZE, 4);
		const struct function *function =
			literal == UINT32_MAX ? outer : literal_function(v8, literals, literal);
		if (!add_call(reading, function, field_of(buffer_span(&copy), at, WORD_SIZE)))
			return false;
	}
	return true;
}

// Pairs of differences, with their signs in the lowest bit. That of the first only marks statements.
static void add_rows(struct reading *reading, struct span bytes)
{
	struct cursor table = cursor_of(bytes);
	uint64_t offset = UINT64_MAX, packed = 0;
	for (;;) {
		offset += cursor_uleb(&table) >> 1;
		uint64_t difference = cursor_uleb(&table);
		packed += difference >> 1 ^ -(difference & 1);
		if (table.failed)
			return;
		struct position_row row = {(int32_t)offset, place_of(reading, packed)};
		if (!reading->rows.count ||
		    memcmp(&vec_last(&reading->rows)->place, &row.place, sizeof row.place) != 0)
			vec_push(&reading->rows, row);
	}
}

static struct origin keep_origin(const struct reading *reading)
{
	return (struct origin){
		fact_keep(reading->owner, reading->calls.items, reading->calls.count * sizeof(struct inlined_call)),
		fact_keep(reading->owner, reading->rows.items, reading->rows.count * sizeof(struct position_row))};
}

bool origin_read(struct v8 *v8, struct fact *owner, const struct function *function, uint64_t positions,
                 uint64_t details, struct origin *origin)
{
	SCOPED(reading) reading = {v8, owner};
	SCOPED(buffer) table = {0};
	if (!add_call(&reading, function, 0) || (details && !add_inlined_calls(&reading, function, details)))
		return false;
	// Bytecode may have no table.
	if (!bytes_read(v8, positions, &table) && details)
		return false;
	add_rows(&reading, buffer_span(&table));
	*origin = keep_origin(&reading);
	return true;
}

bool origin_has_inlines(const struct origin *origin)
{
	return origin->calls.size > sizeof(struct inlined_call);
}

static struct place_in_source place_at(const struct origin *origin, int64_t offset)
{
	const struct position_row *rows = (const void *)origin->rows.data;
	struct place_in_source place = {0};
	for (size_t i = 0; i < origin->rows.size / sizeof *rows && rows[i].offset <= offset; i++)
		place = rows[i].place;
	return place;
}

// Goes from the place of a call to the place inside it, or for the outermost frame from NULL.
static bool enter_frame(struct reading *reading, uint64_t literals, struct maglev_frame frame,
                        const struct place_in_source *caller, struct place_in_source *place)
{
	const struct bytecode *bytecode = map_pointer(&reading->bytecodes, frame.literal + UINT64_C(1));
	if (!bytecode) {
		const struct function *function = literal_function(reading->v8, literals, frame.literal);
		if (!function || !(bytecode = bytecode_of_function(reading->v8, function)))
			return false;
		map_insert(&reading->bytecodes, frame.literal + UINT64_C(1))->pointer = (void *)bytecode;
	}
	uint32_t call = 0;
	if (caller) {
		uint64_t key = hash_bytes(hash_mix(0, frame.literal), caller, sizeof *caller);
		struct map_slot *slot = map_insert(&reading->call_numbers, key);
		const struct inlined_call *own = (const void *)bytecode->origin.calls.data;
		if (!slot->number) {
			slot->number = reading->calls.count;
			vec_push(&reading->calls,
			         (struct inlined_call){symbol_keep(own->symbol, reading->owner), *caller});
		}
		call = (uint32_t)slot->number;
	}
	*place = (struct place_in_source){place_at(&bytecode->origin, frame.bytecode_offset).line, call};
	return true;
}

// Between the calls, only the outermost function is known.
bool origin_read_maglev(struct v8 *v8, struct fact *owner, const struct function *function,
                        const maglev_frames *frames, uint64_t details, struct origin *origin)
{
	SCOPED(reading) reading = {v8, owner};
	uint64_t literals = array_item(v8, details, v8->layout.fixed.details_literals);
	struct place_in_source place = {0};
	if (!add_call(&reading, function, 0))
		return false;
	for (size_t i = 0; i < frames->count; i++) {
		uint32_t offset = frames->items[i].return_offset;
		bool is_outermost = !i || frames->items[i - 1].return_offset != offset;
		if (!enter_frame(&reading, literals, frames->items[i], is_outermost ? NULL : &place, &place))
			return false;
		if (i + 1 == frames->count || frames->items[i + 1].return_offset != offset) {
			vec_push(&reading.rows, (struct position_row){(int32_t)(offset - 1), place});
			vec_push(&reading.rows, (struct position_row){(int32_t)offset});
		}
	}
	*origin = keep_origin(&reading);
	return true;
}

const pc_location *origin_location(struct v8 *v8, const struct fact *owner, const struct origin *origin,
                                   int64_t offset)
{
	uint64_t key = hash_mix(hash_mix(0, owner->serial), (uint64_t)offset);
	const pc_location *known = location_cache_find(&v8->locations, key);
	if (known)
		return known;
	const struct inlined_call *calls = (const void *)origin->calls.data;
	pc_symbol symbols[MOST_NESTED];
	pc_location location = {sizeof location, .symbols = symbols, .language = PC_LANGUAGE_JAVASCRIPT};
	struct place_in_source place = place_at(origin, offset);
	while (location.symbol_count < MOST_NESTED && place.call < origin->calls.size / sizeof *calls) {
		symbols[location.symbol_count] = calls[place.call].symbol;
		symbols[location.symbol_count++].line = place.line;
		if (!place.call)
			return location_cache_add(&v8->locations, key, &location);
		place = calls[place.call].caller;
	}
	return NULL;
}
