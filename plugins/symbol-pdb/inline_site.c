// An inline site's binary annotations: a small program that lists ranges of code with their lines.
#include "internal.h"

enum operation {
	END_OF_ANNOTATIONS,
	SET_CODE_OFFSET,
	SET_PIECE,
	ADVANCE_CODE,
	SET_CODE_LENGTH,
	SET_FILE,
	ADVANCE_LINE,
	ADVANCE_CODE_AND_LINE = 11,
	SET_LENGTH_AND_ADVANCE_CODE
};

struct state {
	uint32_t piece, offset;
	struct source_position position;
};

// One, two or four bytes, the highest first.
static uint32_t read_compressed(struct cursor *cursor)
{
	uint32_t value = cursor_u8(cursor);
	int more = value < 0x80 ? 0 : value < 0xc0 ? 1 : 3;
	for (value &= more == 3 ? 0x1f : 0x7f; more; more--)
		value = value << 8 | cursor_u8(cursor);
	return value;
}

// The lowest bit is the sign.
static uint32_t signed_step(uint32_t value)
{
	return value & 1 ? -(value >> 1) : value >> 1;
}

bool inline_site_covers(struct cursor annotations, uint32_t piece, uint32_t offset,
                        struct source_position *position)
{
	struct state now = {.position = *position}, range = now;
	bool is_open = false; // `range` has begun, and ends where the next begins unless it is given a length
	for (uint32_t operation; (operation = read_compressed(&annotations)) != END_OF_ANNOTATIONS;) {
		uint32_t operand = read_compressed(&annotations), length = 0;
		bool begins_range = false;
		switch (operation) {
		case SET_CODE_OFFSET:
			now.offset = operand;
			break;
		case SET_PIECE:
			now.piece = operand;
			now.offset = 0;
			break;
		case SET_FILE:
			now.position.file = operand;
			break;
		case ADVANCE_LINE:
			now.position.line += signed_step(operand);
			break;
		case SET_CODE_LENGTH:
			now.offset += operand;
			break;
		case ADVANCE_CODE:
			now.offset += operand;
			begins_range = true;
			break;
		case ADVANCE_CODE_AND_LINE:
			now.offset += operand & 0xf;
			now.position.line += signed_step(operand >> 4);
			begins_range = true;
			break;
		case SET_LENGTH_AND_ADVANCE_CODE:
			length = operand;
			now.offset += read_compressed(&annotations);
			begins_range = true;
			break;
		default: // columns, and the ends of statements
			break;
		}
		if (!begins_range && operation != SET_CODE_LENGTH)
			continue;
		bool was_inside = is_open && range.piece == piece && now.piece == piece && range.offset <= offset &&
		                  offset < now.offset;
		if (was_inside || (now.piece == piece && offset - now.offset < length)) {
			*position = was_inside ? range.position : now.position;
			return true;
		}
		range = now;
		is_open = begins_range && operation != SET_LENGTH_AND_ADVANCE_CODE;
	}
	return false;
}
