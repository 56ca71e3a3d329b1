// Line tables (DWARF 5, section 6.2). Rows are never stored: one pass notes the machine's state every so
// often, and a lookup runs the program on from the checkpoint before its address.
#include "dwarf/die.h"

enum {
	ROWS_PER_CHECKPOINT = 32
};

struct path_entry {
	struct value name;
	uint64_t folder;
	const char *path; // once joined
};

struct path_list {
	VEC(struct path_entry) entries;
};

// The registers that matter, and where the program goes on.
struct line_state {
	uint64_t address;
	uint32_t file, line, offset;
	bool ends_sequence;
};

struct line_table {
	struct cursor program;
	struct encoding encoding;
	uint8_t instruction_size, line_range, opcode_base;
	int8_t line_base;
	struct span operand_counts;
	struct {
		uint8_t instructions, lines;
	} steps[UINT8_MAX + 1]; // of each special opcode, to save a division for each row
	struct path_list folders, files;
	VEC(struct line_state) checkpoints;
	struct range_index index;
};

void line_table_destroy(struct line_table *table)
{
	if (!table)
		return;
	vec_deinit(&table->folders.entries);
	vec_deinit(&table->files.entries);
	vec_deinit(&table->checkpoints);
	range_index_deinit(&table->index);
	free(table);
}

// Before DWARF 5 both lists count from 1, and folder 0 is the compiler's.
static void read_old_paths(struct cursor *header, bool are_files, struct path_list *list)
{
	vec_push(&list->entries, (struct path_entry){0});
	for (const char *name; *(name = cursor_text(header));) {
		struct path_entry entry = {{DW_FORM_string, {.text = name}}, are_files ? cursor_uleb(header) : 0};
		for (int i = 0; are_files && i < 2; i++)
			cursor_uleb(header); // time and size
		vec_push(&list->entries, entry);
	}
}

static void read_paths(struct cursor *header, struct encoding encoding, struct path_list *list)
{
	struct {
		uint64_t content, form;
	} columns[UINT8_MAX];
	uint8_t column_count = cursor_u8(header);
	for (uint8_t i = 0; i < column_count; i++) {
		columns[i].content = cursor_uleb(header);
		columns[i].form = cursor_uleb(header);
	}
	uint64_t count = cursor_uleb(header);
	if (count > cursor_left(header))
		cursor_fail(header);
	for (; count && !header->failed; count--) {
		struct path_entry entry = {0};
		for (uint8_t i = 0; i < column_count; i++) {
			struct value value = value_read(header, (uint32_t)columns[i].form, encoding);
			if (columns[i].content == DW_LNCT_path)
				entry.name = value;
			else if (columns[i].content == DW_LNCT_directory_index)
				entry.folder = value.number;
		}
		vec_push(&list->entries, entry);
	}
}

static bool read_header(struct line_table *table, const struct unit *unit)
{
	struct cursor *cursor = &table->program;
	table->encoding = unit->encoding;
	*cursor = source_table(unit->source, SECTION_LINE, unit->stmt_list.number, &table->encoding.offset_size);
	uint16_t version = cursor_u16(cursor);
	table->encoding.version = (uint8_t)version;
	if (version >= 5)
		cursor_skip(cursor, 2); // the sizes of addresses and of segment selectors
	struct cursor header = cursor_sub(cursor, cursor_uint(cursor, table->encoding.offset_size));
	table->instruction_size = cursor_u8(&header);
	cursor_skip(&header, version >= 4 ? 2 : 1); // maximum_operations_per_instruction, default_is_stmt
	table->line_base = (int8_t)cursor_u8(&header);
	table->line_range = cursor_u8(&header);
	table->opcode_base = cursor_u8(&header);
	table->operand_counts = cursor_span(&header, (uint64_t)table->opcode_base - 1);
	if (version >= 5) {
		read_paths(&header, table->encoding, &table->folders);
		read_paths(&header, table->encoding, &table->files);
	} else {
		read_old_paths(&header, false, &table->folders);
		read_old_paths(&header, true, &table->files);
	}
	if (header.failed || version < 2 || version > 5 || !table->line_range)
		return false;
	for (unsigned opcode = table->opcode_base; opcode <= UINT8_MAX; opcode++) {
		table->steps[opcode].instructions = (uint8_t)((opcode - table->opcode_base) / table->line_range);
		table->steps[opcode].lines = (uint8_t)((opcode - table->opcode_base) % table->line_range);
	}
	return true;
}

// Runs to the next row. False at the end of the program.
__attribute__((always_inline)) static inline bool next_row(const struct line_table *table,
                                                           struct cursor *cursor, struct line_state *state)
{
	while (cursor_left(cursor)) {
		uint8_t opcode = cursor_u8(cursor);
		if (opcode >= table->opcode_base) {
			state->address += (uint64_t)table->steps[opcode].instructions * table->instruction_size;
			state->line += table->steps[opcode].lines + (uint32_t)table->line_base;
			return true;
		}
		struct cursor operands;
		switch (opcode) {
		case DW_LNS_extended:
			operands = cursor_sub(cursor, cursor_uleb(cursor));
			opcode = cursor_u8(&operands);
			if (opcode == DW_LNE_end_sequence)
				return state->ends_sequence = true;
			if (opcode == DW_LNE_set_address)
				state->address = cursor_uint(&operands, cursor_left(&operands));
			break;
		case DW_LNS_copy:
			return true;
		case DW_LNS_advance_pc:
			state->address += cursor_uleb(cursor) * table->instruction_size;
			break;
		case DW_LNS_advance_line:
			state->line += (uint32_t)cursor_sleb(cursor);
			break;
		case DW_LNS_set_file:
			state->file = (uint32_t)cursor_uleb(cursor);
			break;
		case DW_LNS_const_add_pc:
			state->address += (uint64_t)table->steps[UINT8_MAX].instructions * table->instruction_size;
			break;
		case DW_LNS_fixed_advance_pc:
			state->address += cursor_u16(cursor);
			break;
		default:
			for (uint8_t left = table->operand_counts.data[opcode - 1]; left; left--)
				cursor_uleb(cursor);
		}
	}
	return false;
}

static void index_sequence(struct line_table *table, struct cursor *cursor, const struct dwarf *dwarf)
{
	struct line_state state = {.file = 1, .line = 1};
	if (!next_row(table, cursor, &state))
		return;
	bool is_live = dwarf_is_live(dwarf, state.address);
	while (!state.ends_sequence && cursor_left(cursor)) {
		struct line_state checkpoint = state;
		checkpoint.offset = (uint32_t)cursor->offset;
		for (int i = 0; i < ROWS_PER_CHECKPOINT && !state.ends_sequence; i++)
			if (!next_row(table, cursor, &state))
				return;
		if (is_live && checkpoint.address < state.address) {
			range_index_add(&table->index, checkpoint.address, state.address,
			                (uint32_t)table->checkpoints.count);
			vec_push(&table->checkpoints, checkpoint);
		}
	}
}

static struct line_table *unit_lines(struct unit *unit)
{
	if (unit->lines)
		return unit->lines;
	struct line_table *table = unit->lines = NEW(struct line_table);
	if (!unit->stmt_list.form)
		return table;
	bool is_sound = read_header(table, unit);
	struct cursor cursor = table->program;
	while (is_sound && cursor_left(&cursor))
		index_sequence(table, &cursor, unit->source->dwarf);
	if (!is_sound || cursor.failed)
		source_report_damage(unit->source, SECTION_LINE, unit->stmt_list.number);
	range_index_sort(&table->index);
	return table;
}

bool unit_find_line(struct unit *unit, uint64_t address, uint32_t *file, uint32_t *line)
{
	const struct line_table *table = unit_lines(unit);
	const struct range *range = range_index_find(&table->index, address);
	if (!range)
		return false;
	struct line_state state = table->checkpoints.items[range->row];
	struct cursor cursor = table->program;
	cursor_seek(&cursor, state.offset);
	do {
		*file = state.file;
		*line = state.line;
	} while (next_row(table, &cursor, &state) && !state.ends_sequence && state.address <= address);
	return true;
}

// On the system that built it, which need not be this one.
static bool is_absolute(const char *path)
{
	return path[0] == '/' || path[0] == '\\' || (path[1] == ':' && (path[2] == '/' || path[2] == '\\'));
}

static void add_path_part(struct buffer *path, const char *part)
{
	if (!part)
		return;
	if (is_absolute(part))
		buffer_cut(path, 0);
	if (path->size && !strchr("/\\", path->data[path->size - 1]))
		buffer_add_char(path, '/');
	buffer_add_text(path, part);
}

const char *unit_path(const struct unit *unit, const char *name)
{
	SCOPED(buffer) path = {0};
	add_path_part(&path, value_text(unit, unit->comp_dir));
	add_path_part(&path, name);
	return arena_text(&unit->source->dwarf->arena, buffer_text(&path));
}

const char *unit_file_path(struct unit *unit, uint32_t file)
{
	struct line_table *table = unit_lines(unit);
	if (file >= table->files.entries.count)
		return NULL;
	struct path_entry *entry = &table->files.entries.items[file];
	const char *name = entry->path ? NULL : value_text(unit, entry->name);
	if (!name)
		return entry->path;
	SCOPED(buffer) path = {0};
	if (table->encoding.version < 5 || entry->folder) // otherwise the folder is the compiler's already
		add_path_part(&path, value_text(unit, unit->comp_dir));
	if (entry->folder < table->folders.entries.count)
		add_path_part(&path, value_text(unit, table->folders.entries.items[entry->folder].name));
	add_path_part(&path, name);
	return entry->path = arena_text(&unit->source->dwarf->arena, buffer_text(&path));
}
