/* Unwinders turn registers and stack bytes into addresses. They do no I/O on the target, so live
 * recordings and files of any CPU type share them. They never guess a frame. */
#ifndef PROFCORE_UNWINDER_H
#define PROFCORE_UNWINDER_H

#include "events.h"

#define PC_UNWINDER "profcore.unwinder/1"

enum pc_arch {
	PC_ARCH_X86_64 = 1,
	PC_ARCH_ARM64,
	PC_ARCH_X86,
	PC_ARCH_ARM,
};

/* Registers go by their DWARF numbers. */
enum pc_register {
	PC_X86_64_RBP = 6,
	PC_X86_64_RSP = 7,
	PC_X86_ESP = 4,
	PC_X86_EBP = 5,
	PC_ARM64_FP = 29,
	PC_ARM64_LR = 30,
	PC_ARM64_SP = 31,
	PC_REGISTER_COUNT = 32,
};

/* A copy of some of the target's memory. */
typedef struct pc_memory {
	uint64_t abs_addr;
	uint64_t length;
	const uint8_t *bytes;
} pc_memory;

enum pc_walk_flags {
	PC_WALK_THREAD_STILL = 1 << 0, /* the thread is stopped or asleep, so its memory is as it was */
	PC_WALK_WAKES_TOO = 1 << 1,    /* the backend also makes the walks that `woken_tid` describes */
};

/* A stack being walked. The backend fills in everything but the frames themselves. */
typedef struct pc_walk {
	uint32_t size;
	uint32_t arch; /* pc_arch */
	uint64_t pid;
	uint64_t pc;
	uint64_t registers[PC_REGISTER_COUNT];
	uint64_t known;        /* bit N is set when registers[N] holds the true value */
	uint64_t address_mask; /* the bits of a code address that are not a signature; 0 for the default */
	/* Copies of the stack. A thread on a signal stack or a coroutine may need several. */
	const pc_memory *memory;
	uint64_t memory_count;
	/* Optional: reads what the copies lack, while the thread stands still. */
	bool (*read)(void *context, uint64_t abs_addr, void *bytes, size_t length);
	void *read_context;
	/* Optional: the return addresses that the system found by following the frame pointer from
	 * these registers, innermost first and without the pc. Used only where it provably joins. */
	const uint64_t *chain;
	uint64_t chain_count;
	/* Frames are appended after the frame_count that are there, such as the kernel's. */
	pc_frame *frames;
	uint32_t frame_count;
	uint32_t frame_capacity;
	/* For stages, and each 0 where it is not known. */
	uint64_t flags; /* pc_walk_flags */
	uint64_t tid;
	uint64_t time_ns;        /* of the sample */
	uint64_t thread_pointer; /* where the thread's own variables are */
	/* Other memory, as it was at the moment of the sample. */
	const pc_memory *captured;
	uint64_t captured_count;
	/* Not 0 if the thread is waking this other one through a futex. Such a walk is only for stages. */
	uint64_t woken_tid;
	/* Optional, and as long as `frames`. While the count is frame_count, an unwinder may extend both, and so
	 * spare a stage that needs each frame's stack pointer from taking single steps. */
	uint64_t *stack_pointers;
	uint64_t stack_pointer_count;
} pc_walk;

enum pc_walk_result {
	PC_WALK_COMPLETE,  /* reached the thread's entry point */
	PC_WALK_STUCK,     /* no sound way past the last frame */
	PC_WALK_NO_MEMORY, /* the stack goes on beyond the copy */
	PC_WALK_FULL,      /* frame_capacity is reached */
};

typedef struct pc_mapping {
	uint64_t start, end;     /* abs_addr */
	uint64_t rel_addr;       /* of `start` */
	const pc_module *module; /* lasts until pc_unwinder.forget names it */
} pc_mapping;

/* The executable memory of the process being walked. */
typedef struct pc_address_space {
	uint32_t size;
	uint32_t reserved;
	/* NULL where nothing is mapped. The result lasts until the walk returns. */
	const pc_mapping *(*find)(const struct pc_address_space *space, uint64_t abs_addr);
} pc_address_space;

/* Each producing thread opens a walker of its own, and is the only one to use it. */
typedef struct pc_unwinder {
	uint32_t size;
	uint32_t reserved;
	void *(*open)(void *self);
	/* On entry the last frame is that of walk->pc. Appends its callers, and returns a
	 * pc_walk_result with pc, registers and known describing the last frame: when one unwinder is
	 * stuck, the core lets the next one try for a single frame, and then resumes the first. */
	uint32_t (*walk)(void *walker, const pc_address_space *space, pc_walk *walk);
	/* Optional. No walk will meet this module again, so what was cached for it can go. */
	void (*forget)(void *walker, const pc_module *module);
	void (*close)(void *walker);
} pc_unwinder;

#endif
