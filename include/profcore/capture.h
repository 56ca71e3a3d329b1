/* Interpreters keep their frames on the heap, where they change within microseconds. A capture plan is a
 * small program that says which memory to copy at the moment of a sample. Whoever takes the sample runs
 * it, in the kernel or in a signal handler, so this file needs no library. */
#ifndef PROFCORE_CAPTURE_H
#define PROFCORE_CAPTURE_H

#ifndef PC_CAPTURE_HAS_TYPES
#include <stdint.h>
#endif

enum pc_capture_limits {
	/* Variable 0 holds the thread pointer, and variable 1 holds 0. No step may change those two. */
	PC_CAPTURE_VARIABLES = 8,
	PC_CAPTURE_MAX_STEPS = 128,
	PC_CAPTURE_MAX_PIECE = 256,   /* bytes */
	PC_CAPTURE_MAX_RUN = 1 << 17, /* steps that one sample may take */
};

/* A and B are the step's variables, and N is its number. */
enum pc_capture_operation {
	PC_CAPTURE_COPY,     /* copies `length` bytes at B + N; jumps if B is 0 or they cannot be read */
	PC_CAPTURE_TAKE,     /* A = the 8 bytes at offset `length` in the last copy, & N */
	PC_CAPTURE_ADD,      /* A = B + N */
	PC_CAPTURE_ADD_MANY, /* A = A + B * N */
	PC_CAPTURE_IF_EQUAL, /* jumps if A == B + N */
	PC_CAPTURE_IF_BELOW, /* jumps if A < B + N */
};

typedef struct pc_capture_step {
	uint8_t operation; /* pc_capture_operation */
	uint8_t a, b;
	int8_t jump; /* how many steps to go on by, where 1 is the next */
	uint32_t length;
	uint64_t number;
} pc_capture_step;

/* Ends when it passes its last step. */
typedef struct pc_capture_plan {
	uint64_t step_count;
	pc_capture_step steps[PC_CAPTURE_MAX_STEPS];
} pc_capture_plan;

/* A plan that is being run. Starts as zeros, but for variable 0.
 *
 * Its output is a row of pieces. Each is a 64-bit word, with the address in the low 48 bits and the
 * length above them, and then the bytes, padded to a multiple of 8. */
typedef struct pc_capture_run {
	uint64_t variables[PC_CAPTURE_VARIABLES];
	uint64_t step;
	uint64_t last_copy; /* where its bytes start in the output */
	uint64_t used;      /* of the output */
} pc_capture_run;

#define PC_PIECE_HEADER(abs_addr, length) ((abs_addr) | (uint64_t)(length) << 48)
#define PC_PIECE_ADDRESS(header) ((header) & (((uint64_t)1 << 48) - 1))
#define PC_PIECE_LENGTH(header) ((header) >> 48)
#define PC_PIECE_SIZE(length) (8 + ((length) + 7) / 8 * 8)

/* Gives 0 if the memory cannot be read. */
typedef int pc_capture_read_fn(void *to, uint32_t length, uint64_t abs_addr);

#ifndef PC_CAPTURE_OPAQUE /* BPF's verifier must see each bound checked on the very value that is used */
#define PC_CAPTURE_OPAQUE(value) (void)0
#endif

/* Takes one step, and gives 0 at the end or when the output may be too small for another piece. */
static inline int pc_capture_advance(const pc_capture_plan *plan, pc_capture_run *run, uint8_t *output,
                                     uint64_t capacity, pc_capture_read_fn *read)
{
	uint64_t index = run->step, used = run->used, last = capacity - PC_PIECE_SIZE(PC_CAPTURE_MAX_PIECE);
	PC_CAPTURE_OPAQUE(index);
	PC_CAPTURE_OPAQUE(used);
	if (index >= PC_CAPTURE_MAX_STEPS || index >= plan->step_count || used > last)
		return 0;
	const pc_capture_step *step = &plan->steps[index];
	uint64_t *a = &run->variables[step->a % PC_CAPTURE_VARIABLES];
	uint64_t b = run->variables[step->b % PC_CAPTURE_VARIABLES], sum = b + step->number;
	uint64_t length = step->length, taken = run->last_copy + length;
	PC_CAPTURE_OPAQUE(length);
	PC_CAPTURE_OPAQUE(taken);
	int jumps = 0;
	if (step->operation == PC_CAPTURE_COPY) {
		jumps = !b || sum >> 48 || length > PC_CAPTURE_MAX_PIECE ||
		        !read(output + used + 8, (uint32_t)length, sum);
		if (!jumps) {
			*(uint64_t *)(void *)(output + used) = PC_PIECE_HEADER(sum, length);
			run->last_copy = used + 8;
			run->used = used + PC_PIECE_SIZE(length);
		}
	} else if (step->operation == PC_CAPTURE_TAKE) {
		*a = taken <= last && taken % 8 == 0 ? *(uint64_t *)(void *)(output + taken) & step->number : 0;
	} else if (step->operation == PC_CAPTURE_ADD) {
		*a = sum;
	} else if (step->operation == PC_CAPTURE_ADD_MANY) {
		*a += b * step->number;
	} else {
		jumps = step->operation == PC_CAPTURE_IF_EQUAL ? *a == sum : *a < sum;
	}
	run->step = index + (jumps ? (uint64_t)(int64_t)step->jump : 1);
	return 1;
}

/* Runs a plan, and gives how much output there is. `output` is aligned to 8, and has 1 KB or more. */
static inline uint64_t pc_capture(const pc_capture_plan *plan, uint64_t thread_pointer, uint8_t *output,
                                  uint64_t capacity, pc_capture_read_fn *read)
{
	pc_capture_run run = {{thread_pointer}, 0, 0, 0};
	for (int i = 0; i < PC_CAPTURE_MAX_RUN && pc_capture_advance(plan, &run, output, capacity, read); i++)
		continue;
	return run.used;
}

#endif
