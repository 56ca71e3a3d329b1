// Records are built here word by word, as perf_event_open(2) lays them out, in either byte order.
#include "unit.h"

#include "base/buffer.h"
#include "perfrec/perfrec.h"

struct builder {
	struct buffer bytes;
	bool big_endian;
};

static void builder_deinit(struct builder *builder)
{
	buffer_deinit(&builder->bytes);
}

static void put(struct builder *builder, size_t size, uint64_t value)
{
	for (size_t i = 0; i < size; i++)
		buffer_add_char(&builder->bytes, (char)(value >> 8 * (builder->big_endian ? size - 1 - i : i)));
}

static void put_words(struct builder *builder, const uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		put(builder, 8, words[i]);
}

#define WORDS(builder, ...) \
	put_words(builder, (const uint64_t[]){__VA_ARGS__}, COUNT_OF(((const uint64_t[]){__VA_ARGS__})))

static struct cursor cursor_for(const struct builder *builder)
{
	struct cursor cursor = cursor_of(buffer_span(&builder->bytes));
	cursor.big_endian = builder->big_endian;
	return cursor;
}

static const struct perfrec_attr everything = {
	.sample_type = (PERFREC_STACK_USER * 2 - 1) | PERFREC_IDENTIFIER,
	.read_format = 1 | 4 | 8,      // time enabled, ids, a group
	.branch_sample_type = 1 << 17, // with an index
	.user_register_mask = 1 << 6 | 1 << 7 | 1 << 8,
	.sample_id_all = true,
};

static void put_whole_sample(struct builder *builder)
{
	WORDS(builder, 77, 0x1000);
	put(builder, 4, 10);
	put(builder, 4, 11);
	WORDS(builder, 5000, 0xdada, 77, 78);
	put(builder, 4, 3);
	put(builder, 4, 0);
	WORDS(builder, 250);                    // period
	WORDS(builder, 2, 999, 40, 77, 41, 79); // counters
	WORDS(builder, 5, (uint64_t)-128, 0xffff1, (uint64_t)-512, 0x1000, 0x2000);
	put(builder, 4, 4); // raw
	put(builder, 4, 0);
	WORDS(builder, 1, 0, 0xa, 0xb, 0);         // branches
	WORDS(builder, 2, 0x7ff0, 0x7f00, 0x1000); // bp, sp, ip
	WORDS(builder, 16, 1, 2, 8);               // half of the stack's room is used
}

static void reads_every_field(void **state)
{
	for (int big_endian = 0; big_endian <= 1; big_endian++) {
		SCOPED(builder) builder = {.big_endian = big_endian};
		put_whole_sample(&builder);
		struct perfrec record = {PERFREC_SAMPLE, 0, cursor_for(&builder)};
		struct perfrec_sample sample;
		assert_true(perfrec_read_sample(&record, &everything, &sample));
		assert_int_equal(sample.origin.pid, 10);
		assert_int_equal(sample.origin.tid, 11);
		assert_int_equal(sample.origin.cpu, 3);
		assert_int_equal(sample.origin.time_ns, 5000);
		assert_int_equal(sample.period, 250);
		assert_int_equal(sample.branches.size, 24);
		assert_int_equal(sample.stack.size, 8);

		uint64_t total, id;
		assert_true(perfrec_next_counter(&sample.counters, &everything, &total, &id));
		assert_true(perfrec_next_counter(&sample.counters, &everything, &total, &id));
		assert_true(total == 41 && id == 79);
		assert_false(perfrec_next_counter(&sample.counters, &everything, &total, &id));

		unsigned mode = 0;
		struct cursor part;
		assert_true(perfrec_next_chain_part(&sample.chain, &mode, &part));
		assert_true(mode == PERFREC_MODE_KERNEL && part.size == 8);
		assert_true(perfrec_next_chain_part(&sample.chain, &mode, &part));
		assert_true(mode == PERFREC_MODE_USER && part.size == 16 && cursor_u64(&part) == 0x1000);
		assert_false(perfrec_next_chain_part(&sample.chain, &mode, &part));

		pc_walk walk = {0};
		assert_true(perfrec_start_walk(&sample, &everything, PC_ARCH_X86_64, &walk));
		assert_true(walk.pc == 0x1000 && walk.registers[PC_X86_64_RSP] == 0x7f00);
		assert_int_equal(walk.known, 1 << PC_X86_64_RSP | 1 << PC_X86_64_RBP);
	}
}

static void refuses_a_sample_cut_anywhere(void **state)
{
	SCOPED(builder) builder = {0};
	put_whole_sample(&builder);
	struct perfrec record = {PERFREC_SAMPLE, 0, cursor_for(&builder)};
	struct perfrec_sample sample;
	while (record.body.size--)
		assert_false(perfrec_read_sample(&record, &everything, &sample));
}

static void refuses_a_count_that_overflows(void **state)
{
	SCOPED(builder) builder = {0};
	WORDS(&builder, (UINT64_C(1) << 61) + 1, 0x1000);
	struct perfrec record = {PERFREC_SAMPLE, 0, cursor_for(&builder)};
	struct perfrec_sample sample;
	assert_false(
		perfrec_read_sample(&record, &(struct perfrec_attr){.sample_type = PERFREC_CALLCHAIN}, &sample));
}

static pc_walk walk_of_numbered_registers(uint32_t machine, uint64_t abi)
{
	SCOPED(builder) builder = {0};
	struct perfrec_attr attr = {.user_register_mask = perfrec_unwind_registers(machine)};
	for (uint64_t number = 0; number < 64; number++)
		if (attr.user_register_mask >> number & 1)
			put(&builder, 8, number);
	struct perfrec_sample sample = {.register_abi = abi, .registers = cursor_for(&builder)};
	pc_walk walk = {0};
	assert_true(perfrec_start_walk(&sample, &attr, machine, &walk));
	return walk;
}

static void renumbers_each_cpus_registers(void **state)
{
	pc_walk walk = walk_of_numbered_registers(PC_ARCH_X86_64, 2);
	const uint64_t x86_64[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23};
	assert_memory_equal(walk.registers, x86_64, sizeof x86_64);
	assert_true(walk.pc == 8 && walk.known == 0xffff);

	walk = walk_of_numbered_registers(PC_ARCH_X86_64, 1);
	const uint64_t x86[] = {0, 2, 3, 1, 7, 6, 4, 5};
	assert_memory_equal(walk.registers, x86, sizeof x86);
	assert_true(walk.arch == PC_ARCH_X86 && walk.known == 0xff);

	walk = walk_of_numbered_registers(PC_ARCH_ARM64, 2);
	assert_true(walk.pc == 32 && walk.registers[PC_ARM64_SP] == 31 && walk.known == UINT32_MAX);
}

static void finds_the_origin_at_a_records_end(void **state)
{
	SCOPED(builder) builder = {0};
	WORDS(&builder, UINT64_C(11) << 32 | 10, 'h' | 'i' << 8);
	WORDS(&builder, UINT64_C(11) << 32 | 10, 5000, 77, 78, 3, 77);
	struct perfrec record = {PERFREC_COMM, PERFREC_MISC_COMM_EXEC, cursor_for(&builder)};
	struct perfrec_origin origin;
	struct perfrec_comm comm = {0};
	assert_true(perfrec_read_origin(&record, &everything, &origin) && perfrec_read_comm(&record, &comm));
	assert_true(origin.time_ns == 5000 && origin.id == 77 && origin.cpu == 3 && comm.is_exec);
	assert_string_equal(comm.name, "hi");
	record.body.size = 40;
	assert_false(perfrec_read_origin(&record, &everything, &origin));
}

static void reads_the_oldest_attr_in_either_order(void **state)
{
	for (int big_endian = 0; big_endian <= 1; big_endian++) {
		SCOPED(builder) builder = {.big_endian = big_endian};
		put(&builder, 4, 1);
		put(&builder, 4, 64);
		WORDS(&builder, 0, 4000, PERFREC_IP, 0, UINT64_C(1) << (big_endian ? 63 - 10 : 10), 0, 0, UINT64_MAX);
		struct cursor cursor = cursor_for(&builder);
		struct perfrec_attr attr;
		assert_true(perfrec_read_attr(&cursor, &attr));
		assert_true(attr.is_frequency && attr.period == 4000 && !attr.user_register_mask &&
		            cursor.offset == 64);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_every_field),
		cmocka_unit_test(refuses_a_sample_cut_anywhere),
		cmocka_unit_test(refuses_a_count_that_overflows),
		cmocka_unit_test(renumbers_each_cpus_registers),
		cmocka_unit_test(finds_the_origin_at_a_records_end),
		cmocka_unit_test(reads_the_oldest_attr_in_either_order),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
