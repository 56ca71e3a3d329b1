// Address spaces agree with a model that keeps one entry for each address.
#include "unit.h"

#include "random.h"
#include "window/stacks.h"

enum {
	PROCESS_COUNT = 4,
	ADDRESS_COUNT = 64,
	MODULE_COUNT = 5,
	STEP_COUNT = 20000
};

struct cell {
	const pc_module *module;
	uint64_t rel_addr;
};

struct world {
	uint64_t seed;
	struct spaces spaces;
	struct module *modules[MODULE_COUNT + 1];            // the last stays NULL, and unmaps
	struct cell model[PROCESS_COUNT + 1][ADDRESS_COUNT]; // the last is shared by all
};

static void map_something(struct world *world)
{
	uint64_t row = random_below(&world->seed, PROCESS_COUNT + 1),
			 start = random_below(&world->seed, ADDRESS_COUNT);
	struct module *module = world->modules[random_below(&world->seed, MODULE_COUNT + 1)];
	pc_mapping_event event = {
		PC_EVENT(pc_mapping_event, PC_EVENT_MAPPING, 0),
		.pid = row == PROCESS_COUNT ? PC_ALL_PROCESSES : row,
		.start = start,
		.end = start + 1 + random_below(&world->seed, ADDRESS_COUNT - start),
		.rel_addr = random_below(&world->seed, 1000),
		.module = module ? &module->about : NULL,
	};
	spaces_follow(&world->spaces, &event.header);
	for (uint64_t address = start; address < event.end; address++)
		world->model[row][address] = (struct cell){event.module, event.rel_addr + address - start};
}

static void change_a_process(struct world *world)
{
	uint64_t pid = random_below(&world->seed, PROCESS_COUNT);
	pc_process_event event = {PC_EVENT(pc_process_event, PC_EVENT_PROCESS, 0),
	                          random_below(&world->seed, PC_CHANGE_EXEC + 1), pid,
	                          (pid + 1 + random_below(&world->seed, PROCESS_COUNT - 1)) % PROCESS_COUNT};
	spaces_follow(&world->spaces, &event.header);
	if (event.change == PC_CHANGE_FORK)
		memcpy(world->model[pid], world->model[event.parent_pid], sizeof world->model[pid]);
	else if (event.change != PC_CHANGE_NAME)
		memset(world->model[pid], 0, sizeof world->model[pid]);
}

// Through the stacks, so that their shortcuts are held to the model too.
static void check_an_address(struct world *world, struct stacks *stacks)
{
	uint64_t pid = random_below(&world->seed, PROCESS_COUNT),
			 address = random_below(&world->seed, ADDRESS_COUNT);
	struct cell cell = world->model[world->model[pid][address].module ? pid : PROCESS_COUNT][address];
	bool is_return = random_below(&world->seed, 2);
	pc_frame frame = {is_return ? PC_FRAME_RETURN : PC_FRAME_INSTRUCTION, {address + is_return}};
	uint32_t node =
		stacks_add(stacks, PC_NO_ROW, &(pc_sample_event){.pid = pid, .frames = &frame, .frame_count = 1},
	               &world->spaces);
	struct frame found = stacks->frames.items[stacks->nodes.items[node].frame];
	assert_ptr_equal(found.module, cell.module);
	assert_int_equal(found.address, cell.module ? cell.rel_addr : address);
}

static void spaces_agree_with_the_model(void **state)
{
	struct modules modules;
	modules_init(&modules, NULL);
	struct world world = {.spaces = {&modules}};
	struct stacks stacks = {0};
	for (size_t i = 0; i < MODULE_COUNT; i++)
		world.modules[i] = modules_intern(&modules, &(pc_module){sizeof(pc_module), .path = &"abcdefgh"[i]});
	for (size_t step = 0; step < STEP_COUNT; step++) {
		(random_below(&world.seed, 5) ? map_something : change_a_process)(&world);
		for (size_t i = 0; i < 20; i++)
			check_an_address(&world, &stacks);
	}
	stacks_deinit(&stacks);
	spaces_deinit(&world.spaces);
	for (size_t i = 0; i < MODULE_COUNT; i++)
		module_release(world.modules[i]);
	assert_int_equal(modules.by_id.count, 0);
	modules_deinit(&modules);
}

static void equal_build_ids_do_not_merge_different_files(void **state)
{
	struct modules modules;
	modules_init(&modules, NULL);
	struct module *all[] = {
		modules_intern(&modules,
	                   &(pc_module){sizeof(pc_module), .path = "/a", .code_id = "ff", .file_key = "1"}),
		modules_intern(&modules,
	                   &(pc_module){sizeof(pc_module), .path = "/link", .code_id = "ff", .file_key = "1"}),
		modules_intern(&modules,
	                   &(pc_module){sizeof(pc_module), .path = "/a", .code_id = "ff", .file_key = "2"}),
	};
	assert_ptr_equal(all[0], all[1]);
	assert_ptr_not_equal(all[0], all[2]);
	for (size_t i = 0; i < COUNT_OF(all); i++)
		module_release(all[i]);
	modules_deinit(&modules);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spaces_agree_with_the_model),
		cmocka_unit_test(equal_build_ids_do_not_merge_different_files),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
