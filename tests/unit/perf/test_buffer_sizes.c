#include "unit.h"

#include "plugins/backend-perf/buffer_sizes.h"

#define MB (UINT64_C(1) << 20)
#define DEFAULT_TOTAL (128 * MB)

static void a_small_machine_gets_the_whole_limit(void **state)
{
	struct stack_buffers buffers = stack_buffers_plan(4, 8 * MB, DEFAULT_TOTAL);
	assert_int_equal(buffers.stack_limit, 8 * MB);
	assert_int_equal(buffers.ring_size, 24 * MB);
}

static void the_total_holds_for_256_cpus(void **state)
{
	for (uint64_t limit = MB; limit <= 8 * MB; limit *= 2) {
		struct stack_buffers buffers = stack_buffers_plan(256, limit, DEFAULT_TOTAL);
		assert_int_equal(buffers.ring_size * 256, DEFAULT_TOTAL);
		assert_int_equal(buffers.stack_limit, MB / 4);
	}
	assert_int_equal(stack_buffers_plan(256, 8 * MB, 4096 * MB).stack_limit, 8 * MB);
}

static void any_ring_holds_two_of_the_largest_stacks(void **state)
{
	for (size_t cpus = 1; cpus <= 8192; cpus++) {
		struct stack_buffers buffers = stack_buffers_plan(cpus, 8 * MB, DEFAULT_TOTAL);
		assert_in_range(buffers.stack_limit, MB / 8, buffers.ring_size / 2);
		assert_int_equal(buffers.ring_size % (64 << 10), 0); // the largest page
		assert_true(cpus > 512 || buffers.ring_size * cpus <= DEFAULT_TOTAL);
	}
}

static void perfs_rings_shrink_on_a_large_machine(void **state)
{
	assert_int_equal(sample_ring_size(4, 10000, 65528, false), 8 * MB);
	assert_int_equal(sample_ring_size(256, 10000, 65528, true), MB);
	assert_int_equal(sample_ring_size(256, 1000, 512, false), MB / 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_small_machine_gets_the_whole_limit),
		cmocka_unit_test(the_total_holds_for_256_cpus),
		cmocka_unit_test(any_ring_holds_two_of_the_largest_stacks),
		cmocka_unit_test(perfs_rings_shrink_on_a_large_machine),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
