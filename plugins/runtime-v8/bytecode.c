// The bytecode that the interpreter runs, and that baseline code is made from.
#include "v8.h"

enum {
	SHARED_DATA = 8,
	WRAPPED_BYTECODE = 8,
	LARGEST_BYTECODE = 1 << 20,
	OPERAND_WIDTHS = 3,
	PREFIX_COUNT = 4, // the first opcodes widen the next instruction's operands, to 16 and 32 bits in turn
};

static uint64_t array_of(const struct v8 *v8, const struct function *function)
{
	uint64_t data = object_field(v8, function->fact.abs_addr, SHARED_DATA);
	if (object_type(v8, data) == v8->layout.code_type)
		data = object_field(v8, data, v8->layout.fixed.code_details);
	if (object_type(v8, data) == v8->layout.interpreter_data_type)
		data = object_field(v8, data, WRAPPED_BYTECODE);
	return data;
}

static const struct bytecode *read_bytecode(struct v8 *v8, uint64_t array, const struct function *function)
{
	if (!function || array_of(v8, function) != array)
		return NULL;
	struct bytecode *bytecode = facts_begin(&v8->facts, sizeof *bytecode, array);
	SCOPED(buffer) header = {0};
	unsigned positions = v8->layout.fixed.bytecode_positions;
	if (!target_bytes(v8->process, array - 1, positions + WORD_SIZE, UINT8_MAX, &header) ||
	    !origin_read(v8, &bytecode->fact, function, field_of(buffer_span(&header), positions, WORD_SIZE), 0,
	                 &bytecode->origin))
		return NULL;
	bytecode->size = (uint32_t)integer_of(field_of(buffer_span(&header), ARRAY_LENGTH, WORD_SIZE));
	bytecode->fact.identity = function->fact.identity;
	fact_witness(&bytecode->fact, array - 1, buffer_span(&header));
	// The function's old memory may stay as it was while the array's is reused, but then this differs too.
	uint64_t data = function->fact.abs_addr - 1 + SHARED_DATA;
	fact_witness_word(&bytecode->fact, data, target_word(v8->process, data));
	fact_depend_on(&bytecode->fact, &function->fact);
	facts_add(&v8->facts, FACT_BYTECODE, &bytecode->fact);
	return bytecode;
}

const struct bytecode *bytecode_at(struct v8 *v8, uint64_t array, uint64_t closure)
{
	if (!is_object(array))
		return NULL;
	const struct bytecode *bytecode = facts_find(&v8->facts, FACT_BYTECODE, array, v8->sample_ns);
	if (!bytecode && object_type(v8, array) == v8->layout.bytecode_type)
		bytecode = read_bytecode(v8, array, function_of_closure(v8, closure));
	return bytecode && bytecode->fact.doubted_until_ns <= v8->sample_ns ? bytecode : NULL;
}

const struct bytecode *bytecode_of_function(struct v8 *v8, const struct function *function)
{
	uint64_t array = array_of(v8, function);
	const struct bytecode *bytecode = facts_find(&v8->facts, FACT_BYTECODE, array, FACTS_NOW);
	return bytecode || object_type(v8, array) != v8->layout.bytecode_type
	           ? bytecode
	           : read_bytecode(v8, array, function);
}

static struct span instruction_sizes(struct v8 *v8)
{
	if (!v8->has_sought_sizes) {
		uint64_t size = 0;
		uint64_t table = v8->process->find_symbol(
			v8->process, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE", &size);
		target_bytes(v8->process, table, size, OPERAND_WIDTHS << 8, &v8->bytecode_sizes);
	}
	v8->has_sought_sizes = true;
	return buffer_span(&v8->bytecode_sizes);
}

void bytecode_split(struct v8 *v8, uint64_t array, offsets *out)
{
	struct span sizes = instruction_sizes(v8);
	SCOPED(buffer) copy = {0};
	target_bytes(v8->process, array - 1 + v8->layout.bytecode_start,
	             (uint32_t)integer_of(object_field(v8, array, ARRAY_LENGTH)), LARGEST_BYTECODE, &copy);
	struct span bytes = buffer_span(&copy);
	for (uint64_t at = 0, size; at < bytes.size; at += size) {
		uint64_t first = bytes.data[at], has_prefix = first < PREFIX_COUNT,
				 width = has_prefix ? 1 + first % 2 : 0;
		size =
			field_of(sizes, width * (sizes.size / OPERAND_WIDTHS) + field_of(bytes, at + has_prefix, 1), 1);
		if (!size)
			return;
		size += has_prefix;
		vec_push(out, (uint32_t)at);
	}
}
