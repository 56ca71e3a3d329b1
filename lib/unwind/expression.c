// The DWARF expressions that call frame information may hold (DWARF 5, sections 2.5 and 6.4.2).
#include "base/cursor.h"
#include "unwind/dwarf_codes.h"
#include "unwind/step.h"

enum {
	STACK_DEPTH = 32,
	MOST_OPERATIONS = 256, // an expression can loop
};

struct evaluator {
	const struct cpu *cpu;
	const pc_walk *walk;
	const struct machine *frame;
	struct cursor code; // fails on any fault
	uint64_t stack[STACK_DEPTH];
	size_t depth;
	enum step_result fault;
};

static void push(struct evaluator *evaluator, uint64_t value)
{
	if (evaluator->depth < STACK_DEPTH)
		evaluator->stack[evaluator->depth++] = value;
	else
		cursor_fail(&evaluator->code);
}

static uint64_t peek(struct evaluator *evaluator, size_t from_top)
{
	if (from_top < evaluator->depth)
		return evaluator->stack[evaluator->depth - 1 - from_top];
	cursor_fail(&evaluator->code);
	return 0;
}

static uint64_t pop(struct evaluator *evaluator)
{
	uint64_t value = peek(evaluator, 0);
	evaluator->depth -= evaluator->depth > 0;
	return value;
}

static void give_up(struct evaluator *evaluator, enum step_result fault)
{
	if (!evaluator->code.failed)
		evaluator->fault = fault;
	cursor_fail(&evaluator->code);
}

static void push_register(struct evaluator *evaluator, uint64_t number)
{
	uint64_t offset = (uint64_t)cursor_sleb(&evaluator->code);
	if (number == evaluator->cpu->pc)
		push(evaluator, evaluator->frame->pc + offset);
	else if (machine_knows(evaluator->frame, number))
		push(evaluator, evaluator->frame->registers[number] + offset);
	else
		give_up(evaluator, STEP_NO_REGISTER);
}

static void dereference(struct evaluator *evaluator, size_t size)
{
	uint64_t value, abs_addr = pop(evaluator);
	if (size < 1 || size > sizeof value)
		give_up(evaluator, STEP_INVALID);
	else if (stack_read(evaluator->walk, abs_addr, size, &value))
		push(evaluator, value);
	else
		give_up(evaluator, STEP_NO_MEMORY);
}

static uint64_t combine(struct evaluator *evaluator, uint8_t operation)
{
	uint64_t b = pop(evaluator), a = pop(evaluator);
	switch (operation) {
	case OP_AND:
		return a & b;
	case OP_OR:
		return a | b;
	case OP_XOR:
		return a ^ b;
	case OP_PLUS:
		return a + b;
	case OP_MINUS:
		return a - b;
	case OP_MUL:
		return a * b;
	case OP_SHL:
		return b < 64 ? a << b : 0;
	case OP_SHR:
		return b < 64 ? a >> b : 0;
	case OP_SHRA:
		return (uint64_t)((int64_t)a >> MIN(b, 63));
	case OP_EQ:
		return a == b;
	case OP_NE:
		return a != b;
	case OP_GE:
		return (int64_t)a >= (int64_t)b;
	case OP_GT:
		return (int64_t)a > (int64_t)b;
	case OP_LE:
		return (int64_t)a <= (int64_t)b;
	case OP_LT:
		return (int64_t)a < (int64_t)b;
	default:
		give_up(evaluator, STEP_INVALID);
		return 0;
	}
}

static void operate(struct evaluator *evaluator, uint8_t operation)
{
	struct cursor *code = &evaluator->code;
	switch (operation) {
	case OP_LIT0 ... OP_LIT31:
		push(evaluator, operation - OP_LIT0);
		break;
	case OP_CONST1U ... OP_CONST8S: {
		// Pairs of an unsigned and a signed form, for each size.
		unsigned size = 1U << (operation - OP_CONST1U) / 2;
		uint64_t value = cursor_uint(code, size);
		push(evaluator, operation & 1 ? (uint64_t)sign_extend(value, 8 * size) : value);
		break;
	}
	case OP_CONSTU:
	case OP_CONSTS:
		push(evaluator, cursor_leb128(code, operation == OP_CONSTS));
		break;
	case OP_BREG0 ... OP_BREG31:
		push_register(evaluator, operation - OP_BREG0);
		break;
	case OP_BREGX:
		push_register(evaluator, cursor_uleb(code));
		break;
	case OP_DEREF:
		dereference(evaluator, evaluator->cpu->word_size);
		break;
	case OP_DEREF_SIZE:
		dereference(evaluator, cursor_u8(code));
		break;
	case OP_DUP:
	case OP_OVER:
		push(evaluator, peek(evaluator, operation == OP_OVER));
		break;
	case OP_PICK:
		push(evaluator, peek(evaluator, cursor_u8(code)));
		break;
	case OP_DROP:
		pop(evaluator);
		break;
	case OP_SWAP: {
		uint64_t top = pop(evaluator), second = pop(evaluator);
		push(evaluator, top);
		push(evaluator, second);
		break;
	}
	case OP_NEG:
		push(evaluator, -pop(evaluator));
		break;
	case OP_NOT:
		push(evaluator, ~pop(evaluator));
		break;
	case OP_PLUS_UCONST:
		push(evaluator, pop(evaluator) + cursor_uleb(code));
		break;
	case OP_SKIP:
	case OP_BRA: {
		int64_t distance = (int16_t)cursor_u16(code);
		if (operation == OP_SKIP || pop(evaluator))
			cursor_seek(code, code->offset + (uint64_t)distance);
		break;
	}
	case OP_NOP:
		break;
	default:
		push(evaluator, combine(evaluator, operation));
	}
}

enum step_result expression_evaluate(const struct cpu *cpu, const pc_walk *walk, const struct machine *frame,
                                     struct span expression, const uint64_t *cfa, uint64_t *result)
{
	struct evaluator evaluator = {cpu, walk, frame, cursor_of(expression), .fault = STEP_INVALID};
	if (cfa)
		push(&evaluator, *cfa);
	for (unsigned count = 0; cursor_left(&evaluator.code); count++) {
		if (count == MOST_OPERATIONS)
			return STEP_INVALID;
		operate(&evaluator, cursor_u8(&evaluator.code));
	}
	*result = pop(&evaluator) & (UINT64_MAX >> (64 - 8 * cpu->word_size));
	return evaluator.code.failed ? evaluator.fault : STEP_DONE;
}
