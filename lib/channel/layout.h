// The memory that profcore shares with the libraries that it preloads, in every process of a recording.
//
// A writer takes a message, and blocks for its body, from two pools, fills them in, and pushes the message
// on a list, which the reader takes whole. Each step is one atomic operation. So nobody ever waits for
// anybody: a writer that is stopped or killed halfway only keeps its few blocks from the others.
#pragma once

#include <profcore/capture.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define CHANNEL_MAGIC UINT64_C(0x316c6e6863666370) // changes with the layout

enum {
	// Messages without a body, such as frees, still find room long after the blocks have run out.
	CHANNEL_MESSAGES = 1 << 18,
	CHANNEL_BLOCKS = 12 << 10,
	CHANNEL_BLOCK_SIZE = 4096,
	CHANNEL_MAILBOXES = 256,
	CHANNEL_LARGEST_BODY = 16 << 20,
};

enum message_type {
	MESSAGE_HELLO = 1, // a process's first; the body is the program's name
	MESSAGE_GOODBYE,
	MESSAGE_MAPS, // the body is /proc/self/maps
	MESSAGE_THREAD_START,
	MESSAGE_THREAD_END, // the body is the thread's name
	MESSAGE_TICK,       // the body is a stack
	MESSAGE_ALLOCATION, // the body is a stack, unless there was no room
	MESSAGE_FREE,
};

enum hello_flags {
	HELLO_FORKED = 1 << 0,
	HELLO_OWN_PIDS = 1 << 1, // it lives in another PID namespace
};

struct message {
	uint32_t type;
	uint32_t sender; // a number of its own for each process, and for each program that it runs
	uint32_t tid;
	uint32_t first_block, block_count, body_size;
	uint64_t time_ns;
	union {
		struct {
			uint32_t pid, parent_pid, flags;
		} hello;
		// The thread's clock; in a goodbye, the process's.
		uint64_t cpu_ns;
		struct {
			uint64_t address, size;
			uint64_t serial;   // counts the process's samples; in a free, the last one before it
			uint32_t thinning; // it stands for 2^thinning samples
		} block;
	};
};

// The body of a stack: this, and then pieces of memory, each a stack_piece and its bytes.
struct stack_head {
	uint64_t pc, thread_pointer;
	uint64_t known; // as in pc_walk
	uint64_t registers[32];
	char thread_name[16]; // empty where it was not asked for
};

struct stack_piece {
	uint64_t abs_addr;
	uint32_t size;
	uint32_t is_stack; // or else memory that a runtime's frames are in
};

// Items are numbered from 1, so that 0 ends a list. Those given back are used first, which keeps the pages
// that the programs touch few.
struct pool {
	_Alignas(64) _Atomic uint64_t free_list; // the first item, under a count of changes in the upper half
	_Atomic uint32_t ever_used, in_use;
};

// What the reader has to say to a process. Senders whose numbers collide share one.
struct mailbox {
	_Atomic uint32_t maps_request; // a change asks for its maps
	_Atomic uint32_t plan_sender;  // whose `plan` is, or 0
	_Atomic uint32_t plan_version; // changes before the plan does
	pc_capture_plan plan;
};

struct channel_memory {
	// Set by the reader before any program starts.
	uint64_t magic, token;
	uint64_t pid_namespace; // its inode
	uint64_t interval;      // between samples, in bytes or nanoseconds
	uint64_t stack_limit;
	uint32_t waits_for_room;

	// Set by the reader as it goes.
	_Alignas(64) _Atomic uint32_t is_closed, is_reading;
	_Atomic uint64_t heartbeat_ns;

	_Alignas(64) _Atomic uint32_t last_sent; // the list of messages, latest first
	_Atomic uint32_t last_sender;
	_Atomic uint64_t lost_samples, lost_frees;
	struct pool message_pool, block_pool;

	struct mailbox mailboxes[CHANNEL_MAILBOXES];
	_Atomic uint32_t next_block[CHANNEL_BLOCKS], next_message[CHANNEL_MESSAGES];
	_Alignas(64) struct message messages[CHANNEL_MESSAGES];
	_Alignas(CHANNEL_BLOCK_SIZE) uint8_t blocks[CHANNEL_BLOCKS][CHANNEL_BLOCK_SIZE];
};

static inline struct mailbox *mailbox_of(struct channel_memory *memory, uint32_t sender)
{
	return &memory->mailboxes[sender % CHANNEL_MAILBOXES];
}

static inline uint64_t pool_changed(uint64_t free_list, uint32_t first)
{
	return ((free_list >> 32) + 1) << 32 | first;
}

// Gives back `count` items that are linked from `first` to `last`.
static inline void pool_give(struct pool *pool, _Atomic uint32_t *next, uint32_t first, uint32_t last,
                             uint32_t count)
{
	uint64_t seen = pool->free_list;
	do
		atomic_store_explicit(&next[last], (uint32_t)seen, memory_order_relaxed);
	while (!atomic_compare_exchange_weak(&pool->free_list, &seen, pool_changed(seen, first)));
	pool->in_use -= count;
}
