// Maglev, the compiler between the baseline and the best, keeps no table of positions. But for each call it
// notes how to rebuild the interpreter's frames, in a "translation", and that tells the functions and their
// bytecodes.
#include "v8.h"

enum {
	TABLE_HEADER_SIZE = 16,
	LARGEST_TABLE = 1 << 20,
	MOST_OPERATIONS = 1 << 20, // in all the translations of one function
	FRAME_OPCODES = 2,         // the first two begin an interpreted frame
	BEGIN_OPCODES = 2,
};

struct operation {
	uint8_t opcode;
	uint64_t operands[2];
};

struct reading {
	const struct maglev_layout *layout;
	struct buffer table, translations;
	uint32_t operation_count;
};

static void reading_deinit(struct reading *reading)
{
	buffer_deinit(&reading->table);
	buffer_deinit(&reading->translations);
}

// The last opcode repeats operations of an earlier translation. Those after it do too, and hold the count.
static struct operation next_operation(struct reading *reading, struct cursor *cursor)
{
	const char *counts = reading->layout->operand_counts;
	size_t opcode_count = strlen(counts);
	struct operation operation = {cursor_u8(cursor)};
	cursor->failed |= ++reading->operation_count > MOST_OPERATIONS;
	if (operation.opcode >= opcode_count)
		return (struct operation){(uint8_t)(opcode_count - 1), {operation.opcode - opcode_count}};
	for (size_t i = 0; i < (size_t)(counts[operation.opcode] - '0'); i++) {
		uint64_t operand = cursor_uleb(cursor);
		if (i < COUNT_OF(operation.operands))
			operation.operands[i] = operand;
	}
	return operation;
}

// Signs are in the lowest bit.
static void add_if_frame(struct operation operation, struct maglev_frame call, maglev_frames *frames)
{
	call.bytecode_offset =
		(int32_t)(operation.operands[0] >> 1 & INT32_MAX) * (operation.operands[0] & 1 ? -1 : 1);
	call.literal = (uint32_t)(operation.operands[1] >> 1);
	if (operation.opcode < FRAME_OPCODES)
		vec_push(frames, call);
}

// A translation lasts until the next begins, and starts with the distance back to the one that it repeats.
static void add_frames(struct reading *reading, uint64_t start, struct maglev_frame call,
                       maglev_frames *frames)
{
	struct span bytes = buffer_span(&reading->translations);
	size_t repeat_opcode = strlen(reading->layout->operand_counts) - 1;
	struct cursor own = cursor_at(bytes, start);
	struct cursor earlier = cursor_at(bytes, start - next_operation(reading, &own).operands[0]);
	for (uint64_t lag = 1;;) {
		struct operation operation = next_operation(reading, &own);
		if (own.failed || (uint8_t)(operation.opcode - reading->layout->begin_opcode) < BEGIN_OPCODES)
			return;
		if (operation.opcode != repeat_opcode) {
			add_if_frame(operation, call, frames);
			lag++;
			continue;
		}
		for (; lag; lag--)
			next_operation(reading, &earlier);
		for (uint64_t i = 0; i < operation.operands[0] && !earlier.failed; i++)
			add_if_frame(next_operation(reading, &earlier), call, frames);
	}
}

bool maglev_read(const struct v8 *v8, const struct code *code, uint64_t details, maglev_frames *frames)
{
	SCOPED(reading) reading = {&v8->layout.fixed.maglev};
	// The table of calls follows the instructions. Its format has the sizes of three of its columns.
	uint64_t header = code->end + reading.layout->table_length;
	uint64_t count = target_number(v8->process, header, 4),
			 format = target_number(v8->process, header + 4, 4);
	size_t pc_size = format >> 4 & 7, index_size = format >> 7 & 7,
		   row_size = 2 * pc_size + index_size + 1 + (format >> 1 & 7);
	if (!(format & 1))
		return true;
	if (!reading.layout->operand_counts ||
	    !target_bytes(v8->process, code->end + TABLE_HEADER_SIZE, count * row_size, LARGEST_TABLE,
	                  &reading.table) ||
	    !bytes_read(v8, array_item(v8, details, 0), &reading.translations))
		return false;
	struct span table = buffer_span(&reading.table);
	for (size_t at = 0; at < table.size; at += row_size) {
		// The last two count from 1.
		uint64_t index = field_of(table, at + pc_size, index_size);
		struct maglev_frame call = {(uint32_t)field_of(table, at, pc_size),
		                            (uint32_t)field_of(table, at + pc_size + index_size, pc_size) - 1};
		if (index)
			add_frames(&reading, (uint32_t)code_exit_field(code, index - 1, EXIT_TRANSLATION), call, frames);
	}
	return reading.operation_count <= MOST_OPERATIONS;
}
