#include "python.h"

#include "base/cursor.h"

// The forms of an entry in the table of locations (InternalDocs/code_objects.md).
enum {
	FORM_ONE_LINE = 10, // and the next two, which go on by one line and by two
	FORM_NO_COLUMNS = 13,
	FORM_LONG = 14,
	FORM_NONE = 15,
};

enum {
	INSTRUCTION_SIZE = 2,
	NO_LINE = -128, // in 3.10
};

// In groups of six bits, with the sign in the lowest bit.
static int64_t read_line_change(struct cursor *cursor)
{
	uint64_t value = 0;
	uint8_t byte = 0x40;
	for (unsigned shift = 0; (byte & 0x40) && shift < 36; shift += 6) {
		byte = cursor_u8(cursor);
		value |= (uint64_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

static int64_t line_by_locations(struct cursor table, int64_t line, int64_t offset)
{
	while (cursor_left(&table)) {
		uint8_t first = cursor_u8(&table);
		// Only the first byte of an entry has this bit, so columns need no decoding.
		if (!(first & 0x80))
			continue;
		unsigned form = first >> 3 & 0xf;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += read_line_change(&table);
		else if (form >= FORM_ONE_LINE && form != FORM_NONE)
			line += form - FORM_ONE_LINE;
		offset -= (int64_t)((first & 7) + 1) * INSTRUCTION_SIZE;
		if (offset < 0)
			return form == FORM_NONE ? 0 : line;
	}
	return 0;
}

// Pairs of a length and a change of line (Objects/lnotab_notes.txt). In 3.9 the change follows that length.
static int64_t line_by_pairs(unsigned minor, struct cursor table, int64_t line, int64_t offset)
{
	while (cursor_left(&table)) {
		offset -= cursor_u8(&table);
		int change = (int8_t)cursor_u8(&table); // NOLINT(bugprone-signed-char-misuse): it is a number
		if (minor == 9 && offset < 0)
			return line;
		bool has_line = minor == 9 || change != NO_LINE;
		line += has_line ? change : 0;
		if (offset < 0)
			return has_line ? line : 0;
	}
	return minor == 9 ? line : 0;
}

uint32_t python_line_at(unsigned minor, struct span table, uint32_t first_line, int64_t offset)
{
	int64_t line = offset < 0    ? first_line
	               : minor >= 11 ? line_by_locations(cursor_of(table), first_line, offset)
	                             : line_by_pairs(minor, cursor_of(table), first_line, offset);
	return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}

// A frame's code object, as it was at the sample.
struct sampled_code {
	uint64_t address, name_hash;
	struct record fields;
};

// A freed object keeps its other fields, while the allocator's link replaces its count of references.
static bool is_freed(const struct python *python, uint64_t object)
{
	uint64_t count = target_word(python->process, object);
	return !python->is_free_threaded && (!count || (count >> 32 & 0xffff));
}

static bool read_function(const struct python *python, const struct sampled_code *code,
                          struct script_function *function)
{
	const pc_runtime_process *process = python->process;
	const uint64_t *at = python->at;
	uint64_t name = record_word(&code->fields, at[CODE_NAME]);
	buffer_add_text(&function->name, PYTHON_PREFIX);
	if (!python_read_text(python, name, &function->name) ||
	    target_word(process, name + python_hash_offset(python)) != code->name_hash)
		return false;
	SCOPED(buffer) full_name = {0};
	function->first_line = (uint32_t)record_number(&code->fields, at[CODE_FIRST_LINE], sizeof(uint32_t));
	bool is_whole = python_read_text(python, record_word(&code->fields, at[CODE_FULL_NAME]), &full_name) &&
	                python_read_text(python, record_word(&code->fields, at[CODE_FILE]), &function->file) &&
	                python_read_bytes(python, record_word(&code->fields, at[CODE_LINES]), &function->lines) &&
	                python_type_of(python, code->address) == python->code_type &&
	                !is_freed(python, code->address) &&
	                record_is_current(&code->fields, process, code->address);
	if (is_whole) {
		buffer_cut(&function->name, strlen(PYTHON_PREFIX));
		buffer_add_text(&function->name, buffer_text(&full_name));
		return true;
	}
	// The code has been freed since the sample, as a module's is after its import. Its hash proves the name.
	buffer_deinit(&function->file);
	buffer_deinit(&function->lines);
	function->first_line = 0;
	return code->name_hash != UINT64_MAX;
}

static int64_t bytecode_offset(const struct python *python, const struct record *frame, uint64_t code)
{
	const uint64_t *at = python->at;
	if (python->minor < 11)
		return (int64_t)(int32_t)record_number(frame, at[FRAME_POSITION], sizeof(int32_t)) *
		       (python->minor == 10 ? INSTRUCTION_SIZE : 1);
	uint64_t copy = at[FRAME_COPY] ? record_number(frame, at[FRAME_COPY], sizeof(uint32_t)) : 0;
	// The copies are in an array that starts with its length.
	uint64_t start = copy ? target_word(python->process,
	                                    target_word(python->process, code + at[CODE_COPIES]) + 8 + copy * 8)
	                      : code + at[CODE_BYTECODE];
	return (int64_t)(record_word(frame, at[FRAME_POSITION]) - start);
}

static const pc_location *unread(struct python *python)
{
	return location_cache_mark(&python->locations, PC_LANGUAGE_PYTHON, "[unread Python frame]");
}

const pc_location *python_locate(struct python *python, const struct record *frame)
{
	const uint64_t *at = python->at;
	struct sampled_code code;
	code.address = record_word(frame, at[FRAME_CODE]) & PYTHON_REFERENCE_MASK;
	if (!record_read_sampled(&code.fields, python->process, code.address, python->code_extent))
		return unread(python);
	// The interpreter's stub that finishes a call of __init__ has that for its file too, and no line.
	uint64_t name = record_word(&code.fields, at[CODE_NAME]);
	if (python->minor >= 13 && name == record_word(&code.fields, at[CODE_FILE]) &&
	    !record_number(&code.fields, at[CODE_FIRST_LINE], sizeof(uint32_t)))
		return NULL;
	code.name_hash = sampled_word(python->process, name + python_hash_offset(python));
	uint64_t function_key = record_hash(&code.fields, hash_mix(code.address, code.name_hash));
	uint64_t key =
		hash_mix(function_key, record_number(frame, at[FRAME_POSITION], python->minor < 11 ? 4 : 8));
	const pc_location *location = location_cache_find(&python->locations, key);
	if (location)
		return location;

	const struct script_function *function = function_cache_find(&python->functions, function_key);
	if (!function) {
		SCOPED(script_function) read = {0};
		if (!read_function(python, &code, &read))
			return unread(python);
		function = function_cache_add(&python->functions, function_key, &read);
	}
	pc_symbol symbol = {buffer_text(&function->name), NULL, function->file.data, 0, function->first_line};
	if (function->first_line)
		symbol.line = python_line_at(python->minor, buffer_span(&function->lines), function->first_line,
		                             bytecode_offset(python, frame, code.address));
	return location_cache_add_script(&python->locations, key, PC_LANGUAGE_PYTHON, &symbol);
}
