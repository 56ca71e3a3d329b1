// Serves an unwinder's small reads of a paused thread from a few large ones, with no limit on depth.
#pragma once

#include "sampler/sampler.h"

enum {
	STACK_CHUNK_SIZE = 64 * 1024
};

struct stack_reader {
	const struct sampler_system *system;
	void *self;
	struct sampled_thread *thread;
	pc_memory top, later; // the bytes at the stack pointer, and the latest others
	uint8_t top_bytes[STACK_CHUNK_SIZE / 4], later_bytes[STACK_CHUNK_SIZE];
};

// Copies the top of the thread's stack, and points the walk's memory at the reader.
void stack_reader_begin(struct stack_reader *reader, struct sampled_thread *thread, pc_walk *walk);
