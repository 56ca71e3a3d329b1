// Running an entry's instructions (DWARF 5, section 6.4.2).
#include "base/cursor.h"
#include "unwind/cfi.h"
#include "unwind/dwarf_codes.h"

enum {
	COLUMN_COUNT = PC_REGISTER_COUNT + 1, // arm64 numbers its pc after the registers
	MOST_REMEMBERED = 8,
};

struct row {
	// Kept while an expression stands in for them, as hand-written code counts on.
	uint64_t cfa_register, cfa_offset;
	struct place cfa_expression;
	struct place columns[COLUMN_COUNT];
};

struct program {
	const struct cfi *cfi;
	const struct fde *fde;
	const struct cpu *cpu;
	struct cursor code;
	uint64_t rel_addr;
	struct row row, initial;
	size_t remembered_count;
	struct row *remembered;
};

static void set_column(struct program *program, uint64_t column, struct place place)
{
	if (column < COLUMN_COUNT)
		program->row.columns[column] = place;
}

static void restore_column(struct program *program, uint64_t column)
{
	if (column < COLUMN_COUNT)
		program->row.columns[column] = program->initial.columns[column];
}

static int64_t scaled(const struct program *program, uint64_t factor)
{
	return (int64_t)(factor * (uint64_t)program->fde->data_alignment);
}

// Most expressions are a register plus an offset, perhaps read through, and need no evaluator.
static struct place read_expression(struct program *program, bool gives_address)
{
	struct span bytes = cursor_span(&program->code, cursor_uleb(&program->code));
	struct cursor cursor = cursor_of(bytes);
	unsigned base = (unsigned)cursor_u8(&cursor) - OP_BREG0;
	int64_t offset = cursor_sleb(&cursor);
	if (!cursor.failed && base < PC_REGISTER_COUNT && base != program->cpu->pc) {
		if (!cursor_left(&cursor))
			return gives_address ? place_at(base, offset) : place_value(base, offset);
		if (!gives_address && cursor_u8(&cursor) == OP_DEREF && !cursor_left(&cursor))
			return place_at(base, offset);
	}
	if (bytes.size > UINT16_MAX)
		return (struct place){.kind = PLACE_UNKNOWN};
	return (struct place){.kind = gives_address ? PLACE_AT_RESULT : PLACE_VALUE_OF,
	                      .expression_size = (uint16_t)bytes.size,
	                      .expression = bytes.data};
}

// The instructions whose first operand is a column.
static void define_column(struct program *program, uint8_t operation)
{
	struct cursor *code = &program->code;
	uint64_t column = cursor_uleb(code);
	bool is_signed = operation == CFA_OFFSET_EXTENDED_SF || operation == CFA_VAL_OFFSET_SF;
	switch (operation) {
	case CFA_OFFSET_EXTENDED:
	case CFA_OFFSET_EXTENDED_SF:
		set_column(program, column, place_at(BASE_CFA, scaled(program, cursor_leb128(code, is_signed))));
		break;
	case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
		set_column(program, column, place_at(BASE_CFA, scaled(program, -cursor_uleb(code))));
		break;
	case CFA_VAL_OFFSET:
	case CFA_VAL_OFFSET_SF:
		set_column(program, column, place_value(BASE_CFA, scaled(program, cursor_leb128(code, is_signed))));
		break;
	case CFA_RESTORE_EXTENDED:
		restore_column(program, column);
		break;
	case CFA_UNDEFINED:
		// The base tells this apart from a place that could not be represented.
		set_column(program, column, (struct place){.kind = PLACE_UNKNOWN, .base = NO_REGISTER});
		break;
	case CFA_SAME_VALUE:
		set_column(program, column, (struct place){.kind = PLACE_SAME});
		break;
	case CFA_REGISTER:
		set_column(program, column, place_value(cursor_uleb(code), 0));
		break;
	case CFA_EXPRESSION:
	case CFA_VAL_EXPRESSION:
		set_column(program, column, read_expression(program, operation == CFA_EXPRESSION));
		break;
	default:
		cursor_fail(code);
	}
}

static void execute(struct program *program, uint8_t operation)
{
	struct cursor *code = &program->code;
	struct row *row = &program->row;
	uint8_t operand = operation & 0x3f;
	switch (operation >= CFA_ADVANCE_LOC ? operation - operand : operation) {
	case CFA_ADVANCE_LOC:
		program->rel_addr += operand * program->fde->code_alignment;
		break;
	case CFA_ADVANCE_LOC1 ... CFA_ADVANCE_LOC4:
		program->rel_addr +=
			cursor_uint(code, (size_t)1 << (operation - CFA_ADVANCE_LOC1)) * program->fde->code_alignment;
		break;
	case CFA_SET_LOC:
		program->rel_addr =
			cfi_read_pointer(program->cfi, code, program->fde->pointer_encoding) - program->cfi->image_base;
		break;
	case CFA_OFFSET:
		set_column(program, operand, place_at(BASE_CFA, scaled(program, cursor_uleb(code))));
		break;
	case CFA_RESTORE:
		restore_column(program, operand);
		break;
	case CFA_REMEMBER_STATE:
		if (program->remembered_count < MOST_REMEMBERED)
			program->remembered[program->remembered_count++] = *row;
		else
			cursor_fail(code);
		break;
	case CFA_RESTORE_STATE:
		if (program->remembered_count)
			*row = program->remembered[--program->remembered_count];
		else
			cursor_fail(code);
		break;
	case CFA_DEF_CFA:
	case CFA_DEF_CFA_SF:
	case CFA_DEF_CFA_REGISTER:
		row->cfa_expression = (struct place){0};
		row->cfa_register = cursor_uleb(code);
		if (operation == CFA_DEF_CFA)
			row->cfa_offset = cursor_uleb(code);
		else if (operation == CFA_DEF_CFA_SF)
			row->cfa_offset = (uint64_t)scaled(program, cursor_leb128(code, true));
		break;
	case CFA_DEF_CFA_OFFSET:
		row->cfa_offset = cursor_uleb(code);
		break;
	case CFA_DEF_CFA_OFFSET_SF:
		row->cfa_offset = (uint64_t)scaled(program, cursor_leb128(code, true));
		break;
	case CFA_DEF_CFA_EXPRESSION:
		row->cfa_expression = read_expression(program, false);
		break;
	case CFA_GNU_ARGS_SIZE:
		cursor_uleb(code);
		break;
	case CFA_NOP:
	case CFA_NEGATE_RA_STATE: // signatures are masked off whether or not there is one
	case CFA_NEGATE_RA_STATE_WITH_PC:
		break;
	default:
		define_column(program, operation);
	}
}

static bool run(struct program *program, struct span instructions, uint64_t rel_addr)
{
	program->code = cursor_of(instructions);
	while (cursor_left(&program->code) && program->rel_addr <= rel_addr)
		execute(program, cursor_u8(&program->code));
	return !program->code.failed;
}

bool cfi_rule(const struct cfi *cfi, const struct fde *fde, const struct cpu *cpu, uint64_t rel_addr,
              struct rule *rule)
{
	struct row remembered[MOST_REMEMBERED];
	struct program program = {
		cfi, fde, cpu, .rel_addr = fde->start, .row.cfa_register = NO_REGISTER, .remembered = remembered};
	if (fde->return_register >= COLUMN_COUNT || !run(&program, fde->initial_instructions, rel_addr))
		return false;
	program.initial = program.row;
	if (!run(&program, fde->instructions, rel_addr))
		return false;

	const struct row *row = &program.row;
	*rule = (struct rule){.flags = fde->is_signal_frame ? RULE_INTERRUPTS | RULE_NOT_CALLED : 0,
	                      .cfa = row->cfa_expression,
	                      .return_address = row->columns[fde->return_register]};
	if (rule->cfa.kind == PLACE_SAME)
		rule->cfa = place_value(row->cfa_register, (int64_t)row->cfa_offset);
	if (rule->return_address.kind == PLACE_SAME)
		rule->return_address = place_value(fde->return_register, 0);
	if (place_is(rule->return_address, PLACE_UNKNOWN, NO_REGISTER))
		rule->flags |= RULE_ROOT;
	// On x86 the numbers from the pc's on are not those of general registers.
	memcpy(rule->registers, row->columns, cpu->pc * sizeof(struct place));
	return true;
}
