// What only a live session asks of the decoder: following some processes, and flushing as time passes.
#include "unit.h"

#include "base/buffer.h"
#include "etl/decoder.h"
#include "etl/xpress.h"

struct run {
	pc_sink sink;
	struct buffer seen;
	struct etl_decoder *decoder;
};

static void emit(pc_sink *sink, const pc_event *event)
{
	const pc_sample_event *sample = (const pc_sample_event *)event;
	if (event->type == PC_EVENT_SAMPLE)
		buffer_format(&((struct run *)sink)->seen, "%" PRIu64 ":%" PRIu32 " ", sample->pid,
		              sample->frame_count);
}

static const pc_mapping *find_mapping(pc_sink *sink, uint64_t pid, uint64_t abs_addr)
{
	return NULL;
}

// The payload is 32-bit words, and so are its pointers.
#define ADD(run, ticks, group, opcode, ...) \
	etl_decoder_add((run)->decoder, &(struct etl_record){ticks, \
	                                                     group, \
	                                                     0, \
	                                                     opcode, \
	                                                     2, \
	                                                     4, \
	                                                     {(const uint8_t *)(uint32_t[]){__VA_ARGS__}, \
	                                                      sizeof((uint32_t[]){__VA_ARGS__})}})

// Its one thread has the next id.
static void add_process(struct run *run, uint64_t ticks, uint8_t opcode, uint32_t pid, uint32_t parent)
{
	ADD(run, ticks, ETL_GROUP_PROCESS, opcode, 0, pid, parent, 0, 0, 0, 'p');
	ADD(run, ticks, ETL_GROUP_THREAD, opcode, pid, pid + 1);
}

static void add_sample(struct run *run, uint64_t ticks, uint32_t pid)
{
	ADD(run, ticks, ETL_GROUP_PROFILE, ETL_PROFILE_SAMPLE, 0x1000, pid + 1, 1);
}

static int set_up(void **state)
{
	struct run *run = *state = NEW(struct run);
	run->sink = (pc_sink){.emit = emit, .find_mapping = find_mapping};
	run->decoder = etl_decoder_create(&(struct etl_settings){.sink = &run->sink, .ticks_per_second = 4});
	etl_decoder_follow(run->decoder, 10);
	return 0;
}

static int tear_down(void **state)
{
	struct run *run = *state;
	etl_decoder_destroy(run->decoder);
	buffer_deinit(&run->seen);
	free(run);
	return 0;
}

static void follows_children_but_not_strangers(void **state)
{
	struct run *run = *state;
	add_sample(run, 1, 10); // before the rundown says whose they are
	add_sample(run, 1, 20);
	add_process(run, 2, ETL_OPENING_RUNDOWN, 10, 1);
	add_process(run, 2, ETL_OPENING_RUNDOWN, 20, 10);
	add_process(run, 3, ETL_START, 30, 10);
	add_process(run, 3, ETL_START, 40, 20);
	add_sample(run, 4, 30);
	add_sample(run, 4, 40);
	add_process(run, 5, ETL_END, 10, 1);
	add_process(run, 9, ETL_START, 10, 20);
	add_sample(run, 10, 10);
	etl_decoder_finish(run->decoder);
	assert_string_equal(buffer_text(&run->seen), "10:1 30:1 ");
}

static void a_sample_waits_for_its_stack(void **state)
{
	struct run *run = *state;
	add_process(run, 1, ETL_START, 10, 1);
	add_sample(run, 5, 10);
	etl_decoder_flush(run->decoder, 6, 4);
	assert_string_equal(buffer_text(&run->seen), "");
	ADD(run, 7, ETL_GROUP_STACK, ETL_STACK_WALK, 5, 0, 10, 11, 0x1000, 0x2000, 0x3000);
	etl_decoder_flush(run->decoder, 8, 6);
	assert_string_equal(buffer_text(&run->seen), "10:3 ");
	ADD(run, 9, ETL_GROUP_STACK, ETL_STACK_WALK, 5, 0, 10, 11, 0x1000);
	assert_int_equal(etl_decoder_finish(run->decoder), 1);
}

// The second example of [MS-XCA] section 3.1: "abc" a hundred times.
static void xpress_expands_and_stays_in_bounds(void **state)
{
	static const uint8_t packed[] = {0xff, 0xff, 0xff, 0x1f, 'a', 'b', 'c', 0x17, 0, 0x0f, 0xff, 0x26, 0x01};
	uint8_t out[301];
	assert_true(xpress_expand((struct span){packed, sizeof packed}, out, 300));
	for (size_t i = 0; i < 300; i += 3)
		assert_memory_equal(out + i, "abc", 3);
	assert_false(xpress_expand((struct span){packed, sizeof packed}, out, 299));
	assert_false(xpress_expand((struct span){packed, sizeof packed}, out, 301));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(follows_children_but_not_strangers, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_sample_waits_for_its_stack, set_up, tear_down),
		cmocka_unit_test(xpress_expands_and_stays_in_bounds),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
