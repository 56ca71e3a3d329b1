// Usage: unwind-stepper PLUGIN all|sp PROGRAM [ARGUMENT...]
// Single-steps a program and keeps its true stack by watching calls, returns and signals. At every
// instruction the plugin unwinds, from all registers or from pc and sp alone, and is marked:
// whole, cut (true as far as it goes) or wrong. Prints each faulty address once, then the counts.
#include "base/hash.h"
#include "tracee.h"
#include <err.h>
#include <signal.h>
#include <sys/ptrace.h>

struct caller {
	uint64_t pc, sp; // at which it resumes
	bool is_interrupted;
};

struct stepper {
	struct tracee tracee;
	struct loaded_unwinder unwinder;
	uint64_t known;
	VEC(struct caller) callers;
	struct map reported;
	size_t whole, cut, wrong;
};

static void mark(struct stepper *stepper, pc_walk walk, const pc_frame *frames, uint32_t result)
{
	size_t count = stepper->callers.count, agreed = 1;
	while (agreed < walk.frame_count && agreed <= count &&
	       frames[agreed].abs_addr == stepper->callers.items[count - agreed].pc)
		agreed++;
	bool is_wrong = agreed < walk.frame_count || (result == PC_WALK_COMPLETE && agreed <= count);
	if (!is_wrong && result == PC_WALK_COMPLETE) {
		stepper->whole++;
		return;
	}
	++*(is_wrong ? &stepper->wrong : &stepper->cut);
	if (map_insert(&stepper->reported, frames[agreed - 1].abs_addr)->number++)
		return;
	printf("%s after", is_wrong ? "wrong" : "cut");
	while (agreed)
		tracee_print_address(&stepper->tracee, frames[--agreed].abs_addr);
	putchar('\n');
}

// Single steps must give the frames of a whole walk, and each the stack pointer that its caller really had.
static bool steps_agree(struct stepper *stepper, pc_walk walk, const pc_walk *whole, uint32_t whole_result)
{
	pc_frame frames[MOST_FRAMES];
	frames[0] = (pc_frame){PC_FRAME_INSTRUCTION, {walk.pc}};
	walk.frames = frames;
	walk.frame_count = 1;
	uint32_t result = PC_WALK_FULL;
	for (size_t left = stepper->callers.count; result == PC_WALK_FULL && walk.frame_count < MOST_FRAMES;) {
		walk.frame_capacity = walk.frame_count + 1;
		result = stepper->unwinder.table->walk(stepper->unwinder.walker, &stepper->tracee.space, &walk);
		if (walk.frame_count < walk.frame_capacity || !left)
			continue;
		struct caller truth = stepper->callers.items[--left];
		if (walk.pc != truth.pc || walk.registers[PC_X86_64_RSP] != truth.sp)
			return false;
	}
	return (result == PC_WALK_COMPLETE) == (whole_result == PC_WALK_COMPLETE) &&
	       walk.frame_count == whole->frame_count &&
	       memcmp(frames, whole->frames, walk.frame_count * sizeof *frames) == 0;
}

static void check(struct stepper *stepper, pc_walk walk)
{
	pc_memory copies[2] = {tracee_copy_stack(&stepper->tracee, walk.registers[PC_X86_64_RSP])};
	vec_each (caller, &stepper->callers)
		if (caller->is_interrupted && !copies[1].bytes)
			copies[1] = tracee_copy_stack(&stepper->tracee, caller->sp);
	walk.memory = copies;
	walk.memory_count = COUNT_OF(copies);
	walk.known = stepper->known;
	pc_frame frames[MOST_FRAMES];
	pc_walk whole = walk;
	uint32_t result = unwinder_run(stepper->unwinder, &stepper->tracee, &whole, frames);
	mark(stepper, whole, frames, result);
	if (!steps_agree(stepper, walk, &whole, result)) {
		stepper->wrong++;
		printf("single steps differ at");
		tracee_print_address(&stepper->tracee, walk.pc);
		putchar('\n');
	}
	free((void *)copies[0].bytes);
	free((void *)copies[1].bytes);
}

static uint64_t word_at(const struct stepper *stepper, uint64_t abs_addr)
{
	return (uint64_t)ptrace(PTRACE_PEEKDATA, stepper->tracee.pid, abs_addr, 0);
}

static void follow(struct stepper *stepper, const pc_walk *before, const pc_walk *now, bool entered_handler)
{
	uint64_t sp = now->registers[PC_X86_64_RSP], old_sp = before->registers[PC_X86_64_RSP];
	if (entered_handler)
		vec_push(&stepper->callers, (struct caller){before->pc, old_sp, true});
	if (entered_handler || sp == old_sp - 8) {
		uint64_t pushed = word_at(stepper, sp);
		// A call pushes the address of the next instruction.
		if (entered_handler || (pushed - before->pc - 1 < 15 && now->pc != pushed))
			vec_push(&stepper->callers, (struct caller){pushed, sp + 8});
	} else if (stepper->callers.count && now->pc == vec_last(&stepper->callers)->pc &&
	           sp == vec_last(&stepper->callers)->sp) {
		stepper->callers.count--;
	}
	// Only a system call changes the mappings, and it leaves its return address in rcx.
	if (now->registers[2] == now->pc || sp < old_sp - 4096)
		tracee_read_mappings(&stepper->tracee);
}

int main(int argc, char **argv)
{
	if (argc < 4)
		errx(2, "usage: unwind-stepper PLUGIN all|sp PROGRAM [ARGUMENT...]");
	struct stepper stepper = {.unwinder = unwinder_load(argv[1]),
	                          .known = strcmp(argv[2], "sp") == 0 ? 1 << PC_X86_64_RSP : 0xffff};
	tracee_init(&stepper.tracee, argv + 3);
	pc_walk before = tracee_registers(&stepper.tracee);
	for (int pending = 0;;) {
		check(&stepper, before);
		ptrace(PTRACE_SINGLESTEP, stepper.tracee.pid, 0, pending);
		int stop = tracee_wait(&stepper.tracee);
		if (!stop)
			break;
		pc_walk now = tracee_registers(&stepper.tracee);
		follow(&stepper, &before, &now, pending);
		pending = stop == SIGTRAP || stop == SIGCHLD ? 0 : stop;
		before = now;
	}
	printf("whole %zu cut %zu wrong %zu\n", stepper.whole, stepper.cut, stepper.wrong);
	stepper.unwinder.table->close(stepper.unwinder.walker);
	tracee_deinit(&stepper.tracee);
	vec_deinit(&stepper.callers);
	map_deinit(&stepper.reported);
	return 0;
}
