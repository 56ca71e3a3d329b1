// Walks over hand-written code and stacks: what no program on the host can show.
#include "unit.h"

#include "host.h"
#include "unwind/cfi.h"
#include "unwind/step.h"
#include "unwind/unwinder.h"

enum {
	FILE_ADDRESS = 0x400000,
	CODE = FILE_ADDRESS + 0x100,
	JIT = 0x800000,
	STACK = 0x7000,
	GAP = 1, // in a list of frames, which ends at 0
	EM_X86_64 = 62,
	EM_AARCH64 = 183,
};

#define BYTES(literal) ((struct span){(const uint8_t *)(literal), sizeof(literal) - 1})
#define SLOT(index) (STACK + 8 * (index))

// An ELF file with `code` as its entry point and no tables, generated code, and a stack.
struct world {
	pc_address_space space;
	uint8_t file[0x200];
	pc_module modules[2];
	pc_mapping mappings[2];
	uint64_t stack[96];
	pc_memory copy;
	pc_frame frames[80];
	pc_walk walk;
};

static const pc_mapping *find_mapping(const pc_address_space *space, uint64_t abs_addr)
{
	const struct world *world = (const struct world *)space;
	for (const pc_mapping *mapping = world->mappings; mapping < world->mappings + 2; mapping++)
		if (abs_addr >= mapping->start && abs_addr < mapping->end)
			return mapping;
	return NULL;
}

static void put(struct world *world, size_t offset, uint64_t value)
{
	memcpy(world->file + offset, &value, sizeof value);
}

static void world_init(struct world *world, uint32_t arch, struct span code)
{
	*world = (struct world){{sizeof world->space, .find = find_mapping}, "\177ELF\2\1\1"};
	put(world, 16, 2 | (arch == PC_ARCH_ARM64 ? EM_AARCH64 : EM_X86_64) << 16 | UINT64_C(1) << 32);
	put(world, 24, CODE);
	put(world, 32, 64);                                // where the program headers are
	put(world, 52, 64 | 56 << 16 | UINT64_C(1) << 32); // two sizes, and their count
	put(world, 64, 1 | UINT64_C(5) << 32);             // PT_LOAD, to read and execute
	put(world, 80, FILE_ADDRESS);
	put(world, 96, sizeof world->file);
	put(world, 104, sizeof world->file);
	memcpy(world->file + CODE - FILE_ADDRESS, code.data, code.size);
	world->modules[0] = (pc_module){.id = 1, .contents = world->file, .contents_size = sizeof world->file};
	world->modules[1] = (pc_module){.kind = PC_MODULE_JIT, .id = 2};
	world->mappings[0] = (pc_mapping){FILE_ADDRESS, FILE_ADDRESS + sizeof world->file, 0, &world->modules[0]};
	world->mappings[1] = (pc_mapping){JIT, JIT + 0x1000, 0, &world->modules[1]};
	world->copy = (pc_memory){STACK, sizeof world->stack, (const uint8_t *)world->stack};
	world->walk = (pc_walk){sizeof world->walk,
	                        arch,
	                        .known = UINT32_MAX,
	                        .memory = &world->copy,
	                        .memory_count = 1,
	                        .frames = world->frames,
	                        .frame_capacity = COUNT_OF(world->frames)};
	world->walk.registers[cpu_of_arch(arch)->sp] = STACK;
}

static uint32_t walk_by_steps(struct unwinder *unwinder, struct world *world)
{
	uint32_t capacity = world->walk.frame_capacity, result = PC_WALK_FULL;
	while (result == PC_WALK_FULL && world->walk.frame_count < capacity) {
		world->walk.frame_capacity = world->walk.frame_count + 1;
		result = unwinder_walk(unwinder, &world->space, &world->walk);
	}
	return result;
}

static void check_walk(struct world world_before, struct world *world, uint32_t result,
                       const uint64_t *expected)
{
	struct unwinder *unwinder = unwinder_create(&test_host);
	// The second time, every rule comes from the caches. The third goes by single steps.
	for (int time = 0; time < 3; time++) {
		*world = world_before;
		world->walk.pc = expected[0];
		world->frames[world->walk.frame_count++] = (pc_frame){PC_FRAME_INSTRUCTION, {expected[0]}};
		assert_int_equal(time < 2 ? unwinder_walk(unwinder, &world->space, &world->walk)
		                          : walk_by_steps(unwinder, world),
		                 result);
		size_t count = 0;
		for (; expected[count]; count++)
			assert_int_equal(world->frames[count].abs_addr, expected[count] == GAP ? 0 : expected[count]);
		assert_int_equal(world->walk.frame_count, count);
		assert_int_equal(world->walk.pc, world->frames[world->walk.frame_count - 1].abs_addr);
	}
	unwinder_destroy(unwinder);
}

#define CHECK_WALK(world, result, ...) check_walk(world, &(world), result, (const uint64_t[]){__VA_ARGS__, 0})

// 0: call *%rax; 2: hlt
static const char x86_64_start[] = "\xff\xd0\xf4";

// Generated code called from generated code, called from the entry point.
static void init_records(struct world *world)
{
	world_init(world, PC_ARCH_X86_64, BYTES(x86_64_start));
	world->walk.registers[PC_X86_64_RBP] = SLOT(2);
	world->stack[2] = SLOT(10);
	world->stack[3] = JIT + 0x20;
	world->stack[11] = CODE + 2;
}

static void generated_code_follows_records(void **state)
{
	struct world world;
	init_records(&world);
	CHECK_WALK(world, PC_WALK_COMPLETE, JIT + 1, JIT + 0x20, CODE + 2);
}

static void a_record_must_return_to_after_a_call(void **state)
{
	const uint64_t false_addresses[] = {CODE + 3, 0x1234, 0};
	for (size_t i = 0; i < COUNT_OF(false_addresses); i++) {
		struct world world;
		init_records(&world);
		world.stack[11] = false_addresses[i];
		CHECK_WALK(world, PC_WALK_STUCK, JIT + 1, JIT + 0x20);
	}
}

static void a_caller_that_may_be_passed_over_leaves_a_mark(void **state)
{
	// Before the prologue's push, and after it.
	for (size_t slot = 0; slot < 2; slot++) {
		struct world world;
		init_records(&world);
		world.stack[slot] = JIT + 0x10;
		CHECK_WALK(world, PC_WALK_COMPLETE, JIT + 1, GAP, JIT + 0x20, CODE + 2);
	}
}

static void records_that_loop_stop(void **state)
{
	struct world world;
	init_records(&world);
	world.stack[2] = SLOT(2);
	CHECK_WALK(world, PC_WALK_STUCK, JIT + 1, JIT + 0x20);
}

static void a_full_walk_says_so(void **state)
{
	struct world world;
	init_records(&world);
	world.walk.frame_capacity = 2;
	CHECK_WALK(world, PC_WALK_FULL, JIT + 1, JIT + 0x20);
}

static void the_chain_goes_on_only_where_it_joins(void **state)
{
	const uint64_t chains[][2] = {{JIT + 0x20, CODE + 2}, {JIT + 0x30, CODE + 2}};
	struct world world;
	for (size_t i = 0; i < COUNT_OF(chains); i++) {
		init_records(&world);
		world.copy.length = 32;
		world.walk.chain = chains[i];
		world.walk.chain_count = 2;
		if (i == 0)
			CHECK_WALK(world, PC_WALK_COMPLETE, JIT + 1, JIT + 0x20, CODE + 2);
		else
			CHECK_WALK(world, PC_WALK_NO_MEMORY, JIT + 1, JIT + 0x20);
	}
}

static void the_chain_stops_at_a_function_without_a_record(void **state)
{
	struct world world;
	// Then 3: push %rbx; 4: call *%rax; 6: pop %rbx; 7: ret
	world_init(&world, PC_ARCH_X86_64, BYTES("\xff\xd0\xf4\x53\xff\xd0\x5b\xc3"));
	const uint64_t chain[] = {CODE + 6, CODE + 2};
	world.walk.registers[PC_X86_64_RBP] = SLOT(1000);
	world.walk.chain = chain;
	world.walk.chain_count = 2;
	CHECK_WALK(world, PC_WALK_NO_MEMORY, JIT + 1, CODE + 6);
}

static void code_after_a_call_that_never_returns_is_not_believed(void **state)
{
	struct world world;
	// Then 3: push %rax; 4: call *%rax; and another function, 6: ret
	world_init(&world, PC_ARCH_X86_64, BYTES("\xff\xd0\xf4\x50\xff\xd0\xc3"));
	world.stack[0] = CODE + 2; // left over from an earlier call
	CHECK_WALK(world, PC_WALK_STUCK, CODE + 4);
}

static void arm64_signal_frames_and_signatures(void **state)
{
	const uint32_t code[] = {
		0x94000002, // 0: bl 8
		0xd4200000, // 4: brk
		0xd503233f, // 8: paciasp
		0xa9be7bfd, // 12: stp x29, x30, [sp, #-32]!
		0x94000004, // 16: bl 32
		0xa8c27bfd, // 20: ldp x29, x30, [sp], #32
		0xd50323bf, // 24: autiasp
		0xd65f03c0, // 28: ret
		0xd65f03c0, // 32: ret
		0xd2801168, // 36: mov x8, #SYS_rt_sigreturn
		0xd4000001, // 40: svc #0
	};
	struct world world;
	world_init(&world, PC_ARCH_ARM64, (struct span){(const uint8_t *)code, sizeof code});
	// The leaf is interrupted, and is the handler too.
	world.walk.registers[PC_ARM64_LR] = CODE + 36;
	uint64_t *saved = world.stack + 39;
	saved[PC_ARM64_LR] = CODE + 20;
	saved[PC_ARM64_SP] = SLOT(80);
	saved[32] = CODE + 32;
	world.stack[81] = UINT64_C(0x002f) << 48 | (CODE + 4);
	CHECK_WALK(world, PC_WALK_COMPLETE, CODE + 32, CODE + 36, CODE + 32, CODE + 20, CODE + 4);
	assert_int_equal(world.frames[1].kind, PC_FRAME_INSTRUCTION);
	assert_int_equal(world.frames[2].kind, PC_FRAME_INSTRUCTION);
	assert_int_equal(world.frames[3].kind, PC_FRAME_RETURN);
}

// The rule at the start of an entry with these instructions.
static bool rule_of_instructions(struct span instructions, struct rule *rule)
{
	struct cfi cfi = {.word_size = 8};
	struct fde fde = {
		.instructions = instructions, .code_alignment = 1, .data_alignment = -8, .return_register = 16};
	return cfi_rule(&cfi, &fde, cpu_of_arch(PC_ARCH_X86_64), 0, rule);
}

static void only_an_undefined_return_address_is_a_root(void **state)
{
	struct rule rule;
	assert_true(rule_of_instructions(BYTES("\x07\x10"), &rule));
	assert_int_equal(rule.flags, RULE_ROOT);
	// In a register that does not exist.
	assert_true(rule_of_instructions(BYTES("\x09\x10\x7f"), &rule));
	assert_int_equal(rule.flags, 0);
}

static void bad_instructions_give_no_rule(void **state)
{
	struct rule rule;
	assert_false(rule_of_instructions(BYTES("\x0b"), &rule));
	assert_false(rule_of_instructions(BYTES("\x0a\x0a\x0a\x0a\x0a\x0a\x0a\x0a\x0a"), &rule));
	assert_false(rule_of_instructions(BYTES("\x0f\x7f\x00"), &rule));
	assert_false(rule_of_instructions(BYTES("\x3f\x00"), &rule));
}

static void bad_expressions_give_no_value(void **state)
{
	const struct {
		struct span expression;
		enum step_result result;
	} cases[] = {
		{BYTES("\x2f\xfd\xff"), STEP_INVALID}, // skips back to itself
		{BYTES("\x30\x22"), STEP_INVALID},     // adds to nothing
		{BYTES("\x73\x00"), STEP_NO_REGISTER},
		{BYTES("\x30\x06"), STEP_NO_MEMORY},
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		uint64_t value;
		assert_int_equal(expression_evaluate(cpu_of_arch(PC_ARCH_X86_64), &(pc_walk){0}, &(struct machine){0},
		                                     cases[i].expression, NULL, &value),
		                 cases[i].result);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(generated_code_follows_records),
		cmocka_unit_test(a_record_must_return_to_after_a_call),
		cmocka_unit_test(a_caller_that_may_be_passed_over_leaves_a_mark),
		cmocka_unit_test(records_that_loop_stop),
		cmocka_unit_test(a_full_walk_says_so),
		cmocka_unit_test(the_chain_goes_on_only_where_it_joins),
		cmocka_unit_test(the_chain_stops_at_a_function_without_a_record),
		cmocka_unit_test(code_after_a_call_that_never_returns_is_not_believed),
		cmocka_unit_test(arm64_signal_frames_and_signatures),
		cmocka_unit_test(only_an_undefined_return_address_is_a_root),
		cmocka_unit_test(bad_instructions_give_no_rule),
		cmocka_unit_test(bad_expressions_give_no_value),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
