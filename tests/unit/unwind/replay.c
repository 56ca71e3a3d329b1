// Usage: unwind-replay PLUGIN PLUGIN SAMPLES ROUNDS PROGRAM [ARGUMENT...]
// Takes samples of a program, which must run for long enough, and gives the same ones to two unwinders.
// Prints where they differ, a line of counts, and for each round both CPU times in ns for a frame.
#include "base/text.h"
#include "os/thread.h"
#include "tracee.h"
#include <err.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>

#define INTERVAL_NS NS_PER_MS
#define SHORTEST_TIMING_NS (20 * NS_PER_MS)

struct sample {
	pc_walk walk;
	pc_memory stack;
};

struct replay {
	struct tracee tracee;
	struct loaded_unwinder unwinders[2];
	VEC(struct sample) samples;
};

static uint64_t cpu_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static void take_samples(struct replay *replay, uint64_t count)
{
	struct tracee *tracee = &replay->tracee;
	clockid_t clock;
	clock_getcpuclockid(tracee->pid, &clock);
	for (uint64_t sampled_ns = 0; replay->samples.count < count;) {
		ptrace(PTRACE_CONT, tracee->pid, 0, 0);
		clock_sleep(INTERVAL_NS);
		kill(tracee->pid, SIGSTOP);
		if (!tracee_wait(tracee))
			errx(1, "the program ended after %zu samples", replay->samples.count);
		// On a busy machine it may not have run at all.
		if (cpu_ns(clock) - sampled_ns < INTERVAL_NS / 2)
			continue;
		sampled_ns = cpu_ns(clock);
		tracee_read_mappings(tracee);
		pc_walk walk = tracee_registers(tracee);
		vec_push(&replay->samples,
		         (struct sample){walk, tracee_copy_stack(tracee, walk.registers[PC_X86_64_RSP])});
	}
	kill(tracee->pid, SIGKILL);
	waitpid(tracee->pid, NULL, 0);
	vec_each (sample, &replay->samples) {
		sample->walk.memory = &sample->stack;
		sample->walk.memory_count = 1;
	}
}

static void compare(struct replay *replay)
{
	size_t whole[2] = {0}, differing = 0, frame_count = 0;
	vec_each (sample, &replay->samples) {
		pc_walk walks[2] = {sample->walk, sample->walk};
		pc_frame frames[2][MOST_FRAMES];
		bool is_whole[2];
		for (int i = 0; i < 2; i++) {
			is_whole[i] =
				unwinder_run(replay->unwinders[i], &replay->tracee, &walks[i], frames[i]) == PC_WALK_COMPLETE;
			whole[i] += is_whole[i];
		}
		frame_count += walks[0].frame_count;
		int shorter = walks[1].frame_count < walks[0].frame_count;
		if (memcmp(frames[0], frames[1], walks[shorter].frame_count * sizeof(pc_frame)) == 0 &&
		    !(is_whole[shorter] && walks[0].frame_count != walks[1].frame_count))
			continue;
		differing++;
		printf("different from");
		tracee_print_address(&replay->tracee, sample->walk.pc);
		putchar('\n');
	}
	printf("frames %zu first_whole %zu second_whole %zu different %zu\n", frame_count, whole[0], whole[1],
	       differing);
}

static double time_a_frame(struct replay *replay, struct loaded_unwinder unwinder)
{
	uint64_t start_ns = cpu_ns(CLOCK_THREAD_CPUTIME_ID), spent_ns, frame_count = 0;
	pc_frame frames[MOST_FRAMES];
	do {
		vec_each (sample, &replay->samples) {
			pc_walk walk = sample->walk;
			unwinder_run(unwinder, &replay->tracee, &walk, frames);
			frame_count += walk.frame_count;
		}
		spent_ns = cpu_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	} while (spent_ns < SHORTEST_TIMING_NS);
	return (double)spent_ns / (double)frame_count;
}

int main(int argc, char **argv)
{
	uint64_t sample_count, round_count;
	if (argc < 6 || !text_to_number(argv[3], 10, &sample_count) || !text_to_number(argv[4], 10, &round_count))
		errx(2, "usage: unwind-replay PLUGIN PLUGIN SAMPLES ROUNDS PROGRAM [ARGUMENT...]");
	struct replay replay = {.unwinders = {unwinder_load(argv[1]), unwinder_load(argv[2])}};
	tracee_init(&replay.tracee, argv + 5);
	take_samples(&replay, sample_count);
	compare(&replay);
	for (uint64_t round = 0; round < round_count; round++) {
		double first = time_a_frame(&replay, replay.unwinders[0]);
		printf("round %.2f %.2f\n", first, time_a_frame(&replay, replay.unwinders[1]));
	}
	for (int i = 0; i < 2; i++)
		replay.unwinders[i].table->close(replay.unwinders[i].walker);
	vec_each (sample, &replay.samples)
		free((void *)sample->stack.bytes);
	vec_deinit(&replay.samples);
	tracee_deinit(&replay.tracee);
	return 0;
}
