// Serves a walk's small reads of a paused thread from a few large ones: its stack, with no limit on depth,
// and any other memory of its process, such as an interpreter's frames.
#pragma once

#include "sampler/sampler.h"

enum {
	STACK_CHUNK_SIZE = 64 * 1024,
	MEMORY_BLOCK_SIZE = 1024, // divides every page size, so a block is readable as a whole or not at all
	MEMORY_BLOCK_COUNT = 64
};

struct stack_reader {
	const struct sampler_system *system;
	void *self;
	struct sampled_thread *thread;
	pc_memory top, later; // the bytes at the stack pointer, and the latest further up the stack
	pc_memory blocks[MEMORY_BLOCK_COUNT];
	uint8_t top_bytes[STACK_CHUNK_SIZE / 4], later_bytes[STACK_CHUNK_SIZE];
	uint8_t block_bytes[MEMORY_BLOCK_COUNT][MEMORY_BLOCK_SIZE];
};

// Copies the top of the thread's stack, and points the walk's memory at the reader.
void stack_reader_begin(struct stack_reader *reader, struct sampled_thread *thread, pc_walk *walk);
